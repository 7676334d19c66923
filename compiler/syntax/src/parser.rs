//! Tokens to tree, with chumsky.
//!
//! The grammar never reads an expression twice. Where an expression might be something else (a generator, a slice,
//! a domain), it is parsed as an expression and the [`Builder`] reads it again from the tree.

mod build;
mod definition;
mod expression;
mod lookahead;
mod unexpected;

use chumsky::prelude::*;
use crystal_source::Diagnostic;

use crate::MAX_NESTING;
use crate::ast::{Expr, Item};
use crate::lexer::Lexed;
use crate::token::Token;
use build::Builder;
use unexpected::{Unexpected, Wanted};

/// Its spans count tokens.
type Tokens<'a> = &'a [Token];
/// The context is the depth of nesting.
type Extra = extra::Full<Unexpected, (), u32>;
type Rule<'a, T> = Boxed<'a, 'a, Tokens<'a>, T, Extra>;

pub fn items(lexed: &Lexed<'_>) -> Result<Vec<Item>, Vec<Diagnostic>> {
    let builder = Builder::new(lexed);
    let parsed = definition::items(&builder).parse(&lexed.tokens);
    builder.finish(parsed)
}

pub fn expression(lexed: &Lexed<'_>) -> Result<Expr, Vec<Diagnostic>> {
    let builder = Builder::new(lexed);
    let parsed = expression::Expressions::new(&builder).any.parse(&lexed.tokens);
    builder.finish(parsed)
}

/// Runs a parser one level deeper. Every cycle of the grammar passes through here.
fn nested<'a, T>(
    parser: impl Parser<'a, Tokens<'a>, T, Extra> + Clone,
) -> impl Parser<'a, Tokens<'a>, T, Extra> + Clone {
    let within_limit = custom::<_, Tokens<'a>, (), Extra>(|input| match *input.ctx() < MAX_NESTING {
        true => Ok(()),
        false => Err(Unexpected::new(*input.cursor().inner(), Wanted::LessNesting)),
    });
    within_limit.ignore_then(map_ctx::<_, _, _, Extra, Extra, _>(|depth: &u32| depth + 1, parser))
}

/// Reads nothing, and succeeds if the position of the next token passes the test.
fn lookahead<'a>(test: impl Fn(usize) -> bool + Clone) -> impl Parser<'a, Tokens<'a>, (), Extra> + Clone {
    custom::<_, Tokens<'a>, (), Extra>(move |input| {
        let at = *input.cursor().inner();
        if test(at) { Ok(()) } else { Err(Unexpected::at(at)) }
    })
}

/// One or more, separated by commas, with an optional comma at the end.
fn list<'a, T: 'a>(element: impl Parser<'a, Tokens<'a>, T, Extra> + 'a) -> Rule<'a, Vec<T>> {
    element.separated_by(just(Token::Comma)).at_least(1).allow_trailing().collect().boxed()
}

/// Between an opening bracket and its closer.
fn within<'a, T: 'a>(opener: Token, inside: impl Parser<'a, Tokens<'a>, T, Extra> + 'a) -> Rule<'a, T> {
    let closer = opener.closer().expect("only opening brackets are passed");
    inside.delimited_by(just(opener), just(closer)).boxed()
}
