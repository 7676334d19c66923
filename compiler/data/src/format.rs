//! The formats, and how a file's name tells its own.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Csv,
    Tsv,
    Json,
    Fasta,
    Txt,
    Png,
}

/// The name that stands for standard input or output.
pub const STANDARD_STREAM: &str = "-";

impl Format {
    fn named(name: &str) -> Option<Format> {
        Some(match name.to_ascii_lowercase().as_str() {
            "npy" => Format::Npy,
            "csv" => Format::Csv,
            "tsv" => Format::Tsv,
            "json" => Format::Json,
            "fasta" | "fa" | "fna" | "faa" => Format::Fasta,
            "txt" => Format::Txt,
            "png" => Format::Png,
            _ => return None,
        })
    }

    /// Splits `csv:FILE` into its two parts.
    pub fn strip_prefix(name: &str) -> (Option<Format>, &str) {
        let prefixed = name.split_once(':').and_then(|(prefix, path)| Some((Some(Format::named(prefix)?), path)));
        prefixed.unwrap_or((None, name))
    }

    pub fn of_path(path: &str) -> Option<Format> {
        if path == STANDARD_STREAM { Some(Format::Txt) } else { Format::named(Path::new(path).extension()?.to_str()?) }
    }
}
