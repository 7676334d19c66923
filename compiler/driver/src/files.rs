//! Reads a program's file and those that it imports.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crystal_check::Import;
use crystal_source::{FileId, Sources};

/// Far above any real program, and small enough for every offset to fit a span.
const LARGEST_SOURCE: usize = 256 << 20;

#[derive(Default)]
pub struct Files {
    /// By canonical path, so that a file reached in two ways is read once.
    ids: HashMap<PathBuf, FileId>,
    paths: HashMap<FileId, PathBuf>,
}

impl Files {
    /// Fails with [`io::ErrorKind::InvalidData`] if the file can be read but is no source text.
    pub fn open(&mut self, path: &Path, sources: &mut Sources) -> io::Result<FileId> {
        // A pipe can be read, but has no canonical path.
        let canonical = path.canonicalize().unwrap_or_else(|_| path.into());
        if let Some(&file) = self.ids.get(&canonical) {
            return Ok(file);
        }
        let file = sources.add(path.display().to_string(), read_text(path)?);
        self.ids.insert(canonical, file);
        self.paths.insert(file, path.into());
        Ok(file)
    }

    pub fn import(&mut self, sources: &mut Sources, importer: FileId, import: Import<'_>) -> Result<FileId, String> {
        match import {
            Import::File(name) => {
                let path = self.paths[&importer].parent().unwrap_or(Path::new("")).join(name);
                self.open(&path, sources).map_err(|error| format!("{}: {error}", path.display()))
            }
            Import::Module(name) => {
                Err(format!("no module `{name}` is shipped; for a file, write `import \"{name}.cry\"`"))
            }
        }
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let invalid = |why: String| io::Error::new(io::ErrorKind::InvalidData, why);
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_SOURCE as u64 + 1).read_to_end(&mut bytes)? > LARGEST_SOURCE {
        return Err(invalid(format!("a source file may have at most {} MiB", LARGEST_SOURCE >> 20)));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        invalid(format!("line {} is not UTF-8", valid.split(|&byte| byte == b'\n').count()))
    })
}
