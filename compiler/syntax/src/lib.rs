//! Text to syntax tree.
//!
//! The lexer settles all that depends on spacing, and mends the habits of other languages as it reports them. The
//! parser reads its tokens, and after an error goes on from the next definition. Neither knows of scopes or types.

pub mod ast;
mod lexer;
mod literal;
mod parser;
mod token;

use crystal_source::{Diagnostic, FileId};

/// The deepest that brackets, binders, powers and `where`s may nest.
pub const MAX_NESTING: u32 = 1_000;
/// The greatest height of an expression, which bounds the recursion of every later pass. Each operator of a run
/// such as `a + b + c` counts, as does each guard, generator, subscript and argument.
pub const MAX_HEIGHT: u32 = 10_000;
/// The lexer and the parser each give up after this many errors, as the text is then hardly a program.
const MOST_ERRORS: usize = 50;

/// Parses a program. The errors are in source order.
pub fn parse_file(file: FileId, text: &str) -> Result<ast::File, Vec<Diagnostic>> {
    let lexed = lexer::lex(file, text)?;
    let items = parser::items(&lexed)?;
    Ok(ast::File { items, comments: lexed.comments })
}

/// Parses a text that holds one expression, such as the value of `--set`.
pub fn parse_expression(file: FileId, text: &str) -> Result<ast::Expr, Vec<Diagnostic>> {
    parser::expression(&lexer::lex(file, text)?)
}
