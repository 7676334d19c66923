use std::fs;

use crystal_data::{Destination, Source};
use crystal_value::Value;

use crate::load;

fn save(name: &str, value: &Value) -> crystal_data::Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    Destination::new(path.to_str().unwrap())?.stage(value)?.commit()?;
    Ok(fs::read(path).unwrap())
}

/// Printing tells any two floats apart, NaNs aside.
#[track_caller]
fn reads_back(formats: &[&str], value: Value) {
    let folder = tempfile::tempdir().unwrap();
    for format in formats {
        let path = format!("{}/a.{format}", folder.path().display());
        Destination::new(&path).unwrap().stage(&value).unwrap().commit().unwrap();
        let loaded = Source::new(&path).load(Some(value.ty())).unwrap();
        assert_eq!(format!("{:?}", loaded.value), format!("{value:?}"), "as .{format}");
        assert!(loaded.notes.iter().all(|note| note.ends_with("no values")), "{:?}", loaded.notes);
    }
}

fn json(text: &str, declared: &str) -> Value {
    load("a.json", text, declared).unwrap().value
}

const ALL: &[&str] = &["npy", "csv", "tsv", "json", "txt"];

#[test]
fn numbers_read_back_to_the_bit() {
    let special = [0.1 + 0.2, -0.0, 5e-324, f64::MAX, 1.234, 1e21, f64::NEG_INFINITY, f64::NAN];
    let scattered = (1..=2000u64).map(|i| f64::from_bits(i.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
    let floats = Value::vector(Vec::from_iter(special.into_iter().chain(scattered)));
    reads_back(ALL, floats.clone());
    reads_back(ALL, floats.into_shape(&[502, 4]));
    reads_back(ALL, Value::vector([i64::MIN, 0, i64::MAX]));
    reads_back(ALL, Value::vector([true, false]));
    reads_back(ALL, Value::vector::<f64>([]));
    reads_back(ALL, Value::from(1.234));
    reads_back(ALL, json("[[1, 234], [5, 678]]", "[[int]]"));
    reads_back(ALL, json("[[1, 0.5], [2, 1.5]]", "[[int, float]]"));
    reads_back(ALL, json("[3, 1]", "{int}"));
    reads_back(&ALL[1..], json("[[1, 2, 3], [4], [5, 6]]", "[[int]]"));
}

#[test]
fn text_reads_back() {
    let awkward = r##"["#1", "a,b", "a;b;c", "say \"hi\"", " padded ", "", "two\n# lines", "=1", "'=1", "12", "é"]"##;
    reads_back(&["csv", "tsv", "json"], json(awkward, "[text]"));
    reads_back(&["csv", "tsv", "json"], json(r#"[["a;b;c;d", 1], ["e;f;g;h", 2]]"#, "[[text, int]]"));
    reads_back(&["csv", "tsv", "json"], json(r#"["a;b", "c;d"]"#, "[text]"));
    reads_back(ALL, Value::text("two\nlines\n"));
    reads_back(ALL, Value::text(""));
}

#[test]
fn text_cannot_become_a_formula() {
    let cells = json(r#"[["=A1", "+1", "-1", "@x", "plain"]]"#, "[[text]]");
    assert_eq!(save("a.csv", &cells).unwrap(), b"\"'=A1\",\"'+1\",\"'-1\",\"'@x\",\"plain\"\n");
}

#[test]
fn what_a_format_cannot_hold_is_refused() {
    let refusal = |name, value| save(name, &value).unwrap_err().message;
    assert!(refusal("a.npy", json("[[1], [2, 3]]", "")).contains("rectangular"));
    assert!(refusal("a.csv", json("[[[1]]]", "")).contains("not a table"));
    assert!(refusal("a.csv", json("[[1], []]", "")).contains("at least one cell"));
    assert!(refusal("a.png", json("[]", "[int]")).contains("not empty"));
}

#[test]
fn a_file_is_replaced_only_when_complete() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    fs::write(&path, "old").unwrap();
    let destination = Destination::new(path.to_str().unwrap()).unwrap();
    assert!(destination.stage(&json("[[1], []]", "")).is_err());
    let staged = destination.stage(&Value::from(7)).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"old");
    staged.commit().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"7\n");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_heat_map_is_lighter_where_it_is_higher() {
    let picture = save("a.png", &json("[[0, 1], [2, 3]]", "")).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(picture)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let line = reader.next_frame(&mut pixels).unwrap().line_size;
    let green = [(100, 100), (400, 100), (100, 400), (400, 400)].map(|(x, y)| pixels[y * line + x * 3 + 1]);
    assert!(green.is_sorted_by(|a, b| a < b), "{green:?}");
}

#[test]
fn any_numbers_can_be_drawn() {
    for numbers in [&[1.0][..], &[f64::NAN, f64::INFINITY], &[f64::MIN, f64::MAX], &[0.0, 5e-324], &[2.0; 5000]] {
        let vector = Value::vector(numbers.to_vec());
        for value in [vector.clone(), vector.into_shape(&[1, numbers.len()])] {
            assert!(save("a.png", &value).unwrap().starts_with(b"\x89PNG"));
        }
    }
}
