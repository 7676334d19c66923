//! Files as people and programs save them, through the crate's public interface.

mod npy;
mod output;
mod tables;
mod texts;

use crystal_data::{Loaded, Source};
use crystal_value::Type;

/// A type as a program declares it, for the few forms that the tests need.
fn ty(written: &str) -> Type {
    let inner = || &written[1..written.len() - 1];
    match written {
        "bool" => Type::Bool,
        "int" => Type::Int,
        "float" => Type::Float,
        "char" => Type::Char,
        "text" => Type::tuple(Type::Char),
        _ if written.starts_with('{') => Type::set(ty(inner())),
        _ if inner().contains(',') && !inner().starts_with(['[', '{']) => Type::record(inner().split(", ").map(ty)),
        _ => Type::tuple(ty(inner())),
    }
}

/// `name` may end in `#column`. The type is inferred if `declared` is empty.
fn load(name: &str, content: impl AsRef<[u8]>, declared: &str) -> crystal_data::Result<Loaded> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name.split('#').next().unwrap()), content).unwrap();
    let declared = (!declared.is_empty()).then(|| ty(declared));
    Source::new(folder.path().join(name).to_str().unwrap()).load(declared.as_ref())
}

#[track_caller]
fn reads(name: &str, content: impl AsRef<[u8]>, declared: &str, expected: &str) {
    assert_eq!(load(name, content, declared).unwrap().value.to_string(), expected);
}

#[track_caller]
fn refuses(name: &str, content: impl AsRef<[u8]>, declared: &str, mention: &str) {
    let message = load(name, content, declared).unwrap_err().message;
    assert!(message.contains(mention), "{message}");
}
