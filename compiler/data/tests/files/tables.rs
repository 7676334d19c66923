use crate::{load, reads, refuses};

#[test]
fn one_table_saved_in_many_ways() {
    for content in [
        "1.5,2\n3,-4\n",
        "1.5,2\n3,-4",
        "x,y\n1.5,2\n3,-4\n",
        "\u{feff}1.5,2\r\n3,-4\r\n",
        "1.5,2\r3,-4\r",
        "x;y\n1,5;2\n3;-4\n",
        "sep=;\nx;y\n1,5;2\n3;-4\n",
        "\"x\",\"y\"\n\"1.5\",\"2\"\n\"3\",\"-4\"\n",
        "\"1,5\",2\n3,-4\n",
        " 1.5 ,  2\n 3   , −4\n",
        "\n1.5,2\n\n3,-4\n,\n\n",
        "# made by hand, in 2020\n# x,y\n1.5,2\n3,-4\n",
        "1.5,2\n# checked, \"twice\n3,-4\n",
        "Rainfall,\n,\nx,y\n1.5,2\n3,-4\n",
        "x,y,\n1.5,2,\n3,-4,\n",
        "1.5\t2\n3\t-4\n",
        "+15e-1,2.\n3.0,-.4E1\n",
    ] {
        reads("a.csv", content, "[[float]]", "[[1.5, 2.0], [3.0, -4.0]]");
    }
}

#[test]
fn utf_16_is_known_by_its_mark() {
    let bytes = Vec::from_iter("\u{feff}x\ty\r\n1\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    reads("a.tsv", bytes, "[[int]]", "[[1, 2]]");
}

#[test]
fn the_declared_type_gives_the_shape() {
    reads("a.csv", "7\n", "int", "7");
    reads("a.csv", "1\n2\n", "[int]", "[1, 2]");
    reads("a.csv", "1,2\n", "[int]", "[1, 2]");
    reads("a.csv", "1\n2\n", "[[int]]", "[[1], [2]]");
    reads("a.csv", "2\n1\n2\n", "{int}", "{1, 2}");
    reads("a.csv", "", "[int]", "[]");
    reads("a.csv", "name,n\n\"Lee, A\",3\n", "[[text, int]]", "[[\"Lee, A\", 3]]");
    reads("a.txt", "0 1 0.5\n1 2 3\n", "[[int, int, float]]", "[[0, 1, 0.5], [1, 2, 3.0]]");
    reads("a.txt", "1 2 3\n4\n", "[[int]]", "[[1, 2, 3], [4]]");
    reads("a.csv", "TRUE\nfalse\n1\n", "[bool]", "[true, false, true]");
    refuses("a.csv", "1,2\n3,4\n", "[int]", "do not have the type [int]");
    refuses("a.txt", "0 1 0.5\n1 2\n", "[[int, int, float]]", "line 2");
}

#[test]
fn an_undeclared_type_is_the_least_that_fits() {
    reads("a.csv", "1,2\n3,4.5\n", "", "[[1.0, 2.0], [3.0, 4.5]]");
    reads("a.csv", "name,n\ntent,3\nrope,4\n", "", "[[\"tent\", 3], [\"rope\", 4]]");
    reads("a.txt", "1 2\n", "", "[1, 2]");
    reads("a.txt", "one 2\n", "", "\"one 2\"");
}

#[test]
fn columns_are_picked_by_header() {
    let table = "Weather\nday,\"rain, mm\",note\n1,0.5,\n2,3,wet\n";
    reads("a.csv#rain, mm", table, "[float]", "[0.5, 3.0]");
    reads("a.txt#b", "a b\n1 2\n", "[int]", "[2]");
    reads("a.csv#b", "# made by savetxt\n# a,b\n1,2\n3,4\n", "[int]", "[2, 4]");
    reads("a.txt#a", "# a b\n1 2\n3 4\n", "[int]", "[1, 3]");
    refuses("a.csv#snow", table, "[float]", "no column has the header `snow`");
    refuses("a.csv#note", table, "[text]", "line 3, column 3: the cell is empty");
    refuses("a.csv#a", "a,a\n1,2\n", "[int]", "several columns");
}

#[test]
fn floats_that_are_not_finite() {
    reads("a.csv", "inf,-Inf,+Infinity,NaN,nan,∞", "[float]", "[inf, -inf, inf, nan, nan, inf]");
    refuses("a.csv", "1\n1e999\n", "[float]", "line 2");
}

#[test]
fn doubtful_cells_are_refused_with_their_place() {
    for (content, mention) in [
        ("1,2\n3,\n", "line 2, column 2: the cell is empty"),
        ("1,2\n\"1,234\",5\n", "line 2, column 1: `1,234` may have"),
        ("a;b\n1.234;5\n", "line 2, column 1: `1.234` may have"),
        ("a,b\n1,234,5\n", "line 2 has 3 cells"),
        ("1,2\nx,y\n3,4\n", "line 2, column 1: `x` is not a number"),
        ("1,2x\n3,4\n", "line 1, column 2"),
        ("x,2\n3,4\n", "line 1, column 1"),
        ("NA,NA\n3,4\n", "line 1, column 1"),
        ("#N/A,1\n3,4\n", "line 1, column 1"),
        ("1,2\n#N/A,4\n", "line 2, column 1"),
        ("1,2\n\"3,4\n5,6\n", "line 2: a quote is never closed"),
        (",a\n0,5\n1,6\n", "may be an index"),
    ] {
        refuses("a.csv", content, "[[float]]", mention);
    }
    refuses("a.csv", "1\n2.5\n", "[int]", "line 2, column 1: 2.5 is not an int");
    refuses("a.csv", "9223372036854775808\n", "[int]", "does not fit");
    refuses("a.csv", "1.2345678901234567e18\n", "[int]", "too few digits");
    refuses("a.txt", "1,5 2\n", "[float]", "line 1, column 1");
}

#[test]
fn lines_that_might_be_data_are_reported() {
    let notes = |content| load("a.csv", content, "[[int]]").unwrap().notes.join("\n");
    assert!(notes("Results\na,b\n1,2\n").ends_with("line 1 is taken as a title"));
    assert!(notes("1,2\n,\n3,4\n").contains("line 2 has only empty cells"));
    assert!(notes("1,2\n#3,4\n5,6\n").contains("line 2 is taken as a comment"));
    assert!(notes("#3,4\n5,6\n").contains("line 1 is taken as a comment"));
    assert_eq!(notes("# a comment\na,b\n1,2\n"), "");
}

#[test]
fn a_first_row_that_lacks_its_number_is_no_header() {
    for declared in ["[[text, int]]", ""] {
        refuses("a.csv", "name,n\ntent,\nrope,4\n", declared, "line 2, column 2: the cell is empty");
    }
    refuses("a.csv", "name,n\ntent,about 3\nrope,4\n", "[[text, int]]", "line 2, column 2");
    assert!(load("a.csv", "tent,\nrope,4\n", "[[text, int]]").unwrap().notes[0].contains("line 1 is taken as a title"));
}

#[test]
fn an_empty_table_is_reported() {
    assert!(load("a.csv", "a,b\n", "[[int]]").unwrap().notes[0].ends_with("it holds no values"));
}
