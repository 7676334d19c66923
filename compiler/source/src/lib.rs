//! Source files, spans and diagnostics.

mod diagnostic;
mod render;
mod sources;
mod span;

pub use diagnostic::{Diagnostic, Label};
pub use sources::{Position, Sources};
pub use span::{FileId, Span};
