use crate::{reads, refuses};

#[test]
fn plain_text_loses_one_final_newline() {
    reads("a.txt", "one\r\ntwo\r\n\r\n", "text", r#""one\ntwo\n""#);
    reads("a.txt", "one\n\ntwo\n", "[text]", r#"["one", "", "two"]"#);
    refuses("a.txt", b"one\ncaf\xe9\n", "text", "line 2 is not UTF-8");
}

#[test]
fn fasta() {
    reads("a.fa", "\n>one\r\nacg\r\n\r\nTN \r\n", "text", "\"ACGTN\"");
    reads("a.fasta", ">one\nAC\nG\n>none\n>three\nT", "[text]", r#"["ACG", "", "T"]"#);
    reads("a.fasta", ">one\nAC\n", "[text]", r#"["AC"]"#);
    refuses("a.fa", ">one\nA\n>two\nC\n", "text", "there are 2");
    refuses("a.fa", "ACGT\n", "text", "line 1");
    refuses("a.fa", ">one\nAC\n61 GT\n", "text", "line 3: `6` is not a residue");
}

#[test]
fn json() {
    reads("a.json", "[[1], [], [2, 3]]", "[[float]]", "[[1.0], [], [2.0, 3.0]]");
    reads("a.json", r#"[["a", 1], ["bc", 2]]"#, "", r#"[["a", 1], ["bc", 2]]"#);
    reads("a.json", r#"["-inf", "nan", 1]"#, "[float]", "[-inf, nan, 1.0]");
    reads("a.json#n", r#"[{"n": 1}, {"n": 2}]"#, "[int]", "[1, 2]");
    refuses("a.json", "[[1], [2, null]]", "[[int]]", "element [1, 1]");
    refuses("a.json", "[1,\n2,]", "[int]", "line 2");
    refuses("a.json", "[".repeat(100_000), "[int]", "recursion limit");
}

#[test]
fn json_as_python_writes_it() {
    reads("a.json", "[NaN, Infinity, -Infinity]", "[float]", "[nan, inf, -inf]");
    reads("a.json", r#"[["\"NaN", NaN]]"#, "[[text, float]]", r#"[["\"NaN", nan]]"#);
}
