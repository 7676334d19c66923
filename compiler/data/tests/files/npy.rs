use crate::{load, reads, refuses};

fn file(version: u8, dtype: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data].concat()
}

fn array(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    file(1, dtype, "False", shape, data)
}

#[test]
fn every_dtype_in_both_byte_orders() {
    let cases: [(&str, &[u8], &str); 12] = [
        ("b1", &[1], "true"),
        ("i1", &(-2i8).to_le_bytes(), "-2"),
        ("i2", &(-300i16).to_le_bytes(), "-300"),
        ("i4", &(-70_000i32).to_le_bytes(), "-70000"),
        ("i8", &i64::MIN.to_le_bytes(), "-9223372036854775808"),
        ("u1", &[254], "254"),
        ("u2", &65_534u16.to_le_bytes(), "65534"),
        ("u4", &4_000_000_000u32.to_le_bytes(), "4000000000"),
        ("u8", &i64::MAX.to_le_bytes(), "9223372036854775807"),
        ("f2", &0xc100u16.to_le_bytes(), "-2.5"),
        ("f4", &0.1f32.to_le_bytes(), "0.10000000149011612"),
        ("f8", &0.1f64.to_le_bytes(), "0.1"),
    ];
    for (dtype, little, expected) in cases {
        let big = Vec::from_iter(little.iter().rev().copied());
        reads("a.npy", array(&format!("<{dtype}"), "()", little), "", expected);
        reads("a.npy", array(&format!(">{dtype}"), "(1,)", &big), "", &format!("[{expected}]"));
    }
}

#[test]
fn every_version_in_both_orders() {
    let data = Vec::from_iter(0..12);
    for version in 1..=3 {
        let [rows, columns] = ["False", "True"].map(|order| file(version, "|u1", order, "(2, 3, 2)", &data));
        reads("a.npy", rows, "[[[int]]]", "[[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]");
        reads("a.npy", columns, "[[[int]]]", "[[[0, 6], [2, 8], [4, 10]], [[1, 7], [3, 9], [5, 11]]]");
    }
}

#[test]
fn empty_arrays_keep_their_rows() {
    reads("a.npy", array("<f8", "(0,)", &[]), "[int]", "[]");
    reads("a.npy", array("<f8", "(2, 0)", &[]), "[[float]]", "[[], []]");
    reads("a.npy", array("<f8", "(0, 3)", &[]), "[[int, int, float]]", "[]");
}

#[test]
fn conversions_keep_values() {
    let floats = [1.0, 2.0, 3.0, 4.5].map(f64::to_le_bytes).concat();
    reads("a.npy", array("<f8", "(2, 2)", &floats), "[[int, float]]", "[[1, 2.0], [3, 4.5]]");
    reads("a.npy", array("|u1", "(3,)", &[2, 1, 2]), "{float}", "{1.0, 2.0}");
    refuses("a.npy", array("<f8", "(2, 2)", &floats), "[[int]]", "element [1, 1]: 4.5 is not an int");
    refuses("a.npy", array("<u8", "(1,)", &[255; 8]), "[int]", "element [0]");
    refuses("a.npy", array("<i8", "(1,)", &(i64::MAX).to_le_bytes()), "[float]", "would change");
    refuses("a.npy", array("|u1", "(1,)", &[2]), "[bool]", "not a bool");
}

#[test]
fn broken_files_are_refused() {
    let whole = array("<i2", "(2,)", &[1, 0, 2, 0]);
    (0..whole.len()).for_each(|len| assert!(load("a.npy", &whole[..len], "[int]").is_err()));
    refuses("a.npy", [&whole[..], &[0]].concat(), "[int]", "more after the end");
    refuses("a.npy", whole, "[[int]]", "shape [2]");
    refuses("a.npy", array("<c16", "(0,)", &[]), "[float]", "dtype");
    refuses("a.npy", array("<f8", "(4294967296, 4294967296)", &[]), "", "too large");
    refuses("a.npy", array("<f8", "(1000000000000, 0)", &[]), "", "too large");
}
