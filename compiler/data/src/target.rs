//! A place to write to. A file is replaced only when its new content is complete.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::format::STANDARD_STREAM;
use crate::{Error, Result};

/// A name that was found to be writable.
#[derive(Clone, Debug)]
pub struct Target {
    name: String,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    StandardOutput,
    /// A device or a pipe, which cannot be replaced.
    Stream,
    /// With links resolved, so that it is the file that is replaced and not the link.
    File(PathBuf),
}

/// New content that lies beside its file. Dropping it leaves the file as it was.
#[must_use]
pub struct Staged<'a> {
    target: &'a Target,
    content: Option<NamedTempFile>,
}

pub type Writer<'a> = BufWriter<&'a mut dyn Write>;

impl Target {
    pub fn new(name: &str) -> Result<Target> {
        Ok(Target { name: name.into(), kind: Kind::new(name).map_err(|error| cannot_write(name, error))? })
    }

    /// The file that will be replaced, if it is one.
    pub fn file(&self) -> Option<&Path> {
        if let Kind::File(path) = &self.kind { Some(path) } else { None }
    }

    pub fn stage(&self, write: impl FnOnce(&mut Writer<'_>) -> Result<()>) -> Result<Staged<'_>> {
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 18, out);
            write(&mut out).and_then(|()| Ok(out.flush()?))
        };
        let content = match &self.kind {
            Kind::StandardOutput => write(&mut io::stdout()).map(|()| None),
            Kind::Stream => open_stream(&self.name).and_then(|mut stream| write(&mut stream)).map(|()| None),
            Kind::File(path) => file_beside(path).and_then(|mut file| write(file.as_file_mut()).map(|()| Some(file))),
        };
        match content {
            Ok(content) => Ok(Staged { target: self, content }),
            Err(error) if error.closed_pipe => Ok(Staged { target: self, content: None }),
            Err(error) => Err(cannot_write(&self.name, error)),
        }
    }
}

impl Kind {
    fn new(name: &str) -> Result<Kind> {
        let path = match fs::metadata(name) {
            _ if name == STANDARD_STREAM || name == "/dev/stdout" => return Ok(Kind::StandardOutput),
            Ok(found) if found.is_dir() => return Err(Error::new("it is a directory")),
            // `/dev/stderr` and its like stand for an open stream, even when that leads to a file.
            Ok(found) if !found.is_file() || name == "/dev/stderr" || name.starts_with("/dev/fd/") => {
                return Ok(Kind::Stream);
            }
            Ok(found) if found.permissions().readonly() => return Err(Error::new("it is read-only")),
            Ok(_) => fs::canonicalize(name)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => std::path::absolute(name)?,
            Err(error) => return Err(error.into()),
        };
        file_beside(&path)?;
        Ok(Kind::File(path))
    }
}

impl Staged<'_> {
    pub fn commit(self) -> Result<()> {
        if let (Some(content), Some(path)) = (self.content, self.target.file()) {
            content.persist(path).map_err(|failure| cannot_write(&self.target.name, failure.error.into()))?;
        }
        Ok(())
    }
}

fn open_stream(name: &str) -> Result<File> {
    Ok(File::options().append(true).open(name)?)
}

/// A temporary file with the permissions that the file at `path` has, or would be given.
fn file_beside(path: &Path) -> Result<NamedTempFile> {
    let create = |path: &Path| File::create_new(path);
    let file = tempfile::Builder::new().prefix(".crystalc").make_in(path.parent().unwrap_or(path), create)?;
    if let Ok(existing) = fs::metadata(path) {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file)
}

pub(crate) fn cannot_write(name: &str, error: Error) -> Error {
    error.at(format_args!("cannot write {name}"))
}
