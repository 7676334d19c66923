//! The grammar of definitions, and recovery from one to the next.

use std::cell::Cell;

use chumsky::prelude::*;
use crystal_source::Diagnostic;

use super::expression::{Expressions, filtered, name};
use super::{Builder, Extra, Rule, Tokens, Unexpected, Wanted, list, lookahead, nested, within};
use crate::MOST_ERRORS;
use crate::ast::{Definition, Generators, Item, Type};
use crate::token::Token;

pub fn items<'a>(builder: &'a Builder<'a>) -> Rule<'a, Vec<Item>> {
    let path = just(Token::Text).to_span().map(|tokens| Item::ImportFile(builder.path(tokens)));
    let import = just(Token::Import).ignore_then(path.or(name(builder).map(Item::ImportModule)));
    let input = just(Token::Input)
        .ignore_then(name(builder))
        .then_ignore(just(Token::Colon))
        .then(input_type(builder))
        .map(|(name, ty)| Item::Input(name, ty));
    let definition = definition(builder).map(|definition| Item::Definition(Box::new(definition)));
    let item = choice((definition, input, import)).labelled(Wanted::Definition);
    let ending = separator(builder).or(just(Token::Dot).or_not().ignore_then(end()));

    let failures = Cell::new(0);
    let skip = custom::<_, Tokens<'a>, _, Extra>(move |input| {
        let start = *input.cursor().inner();
        builder.token(start).ok_or(Unexpected::at(start))?;
        failures.set(failures.get() + 1);
        let next = if failures.get() < MOST_ERRORS { builder.resumption(start) } else { builder.lexed.tokens.len() };
        (start..next).for_each(|_| input.skip());
        Ok(None)
    });
    item.then_ignore(ending)
        .map(Some)
        .recover_with(via_parser(skip))
        .repeated()
        .collect::<Vec<_>>()
        .map(|items| items.into_iter().flatten().collect())
        .boxed()
}

/// The comma between definitions. If it is plainly missing, that is reported and parsing goes on.
fn separator<'a>(builder: &'a Builder<'a>) -> Rule<'a, ()> {
    let missing = custom::<_, Tokens<'a>, (), Extra>(|input| {
        let next = *input.cursor().inner();
        if !builder.starts_definition(next) {
            return Err(Unexpected::at(next));
        }
        builder.report(
            Diagnostic::new("a comma is missing between two definitions")
                .at(builder.span_at(next - 1), "add `,` after this")
                .label(builder.span_at(next), "the next definition starts here"),
        );
        Ok(())
    });
    just(Token::Comma).ignored().or(missing).boxed()
}

fn input_type<'a>(builder: &'a Builder<'a>) -> Rule<'a, Type> {
    recursive(|ty| {
        let tuple = within(Token::OpenBracket, list(ty.clone())).map(Type::Tuple);
        let set = within(Token::OpenBrace, ty).map(|element| Type::Set(Box::new(element)));
        nested(choice((name(builder).map(Type::Named), tuple, set)).labelled(Wanted::Type))
    })
    .boxed()
}

fn definition<'a>(builder: &'a Builder<'a>) -> Rule<'a, Definition> {
    let Expressions { any, before_equals, generators, pattern, params } = Expressions::new(builder);

    let parenthesised = within(Token::OpenParen, filtered(&generators, &any));
    let plain = before_equals
        .clone()
        .map(|expr| builder.generator(expr))
        .labelled(Wanted::Generator)
        .separated_by(just(Token::Comma))
        .at_least(1)
        .collect()
        .map_with(|list, e| Generators { list, filter: None, span: builder.span(e.span()) });
    let over = just(Token::Over).ignore_then(choice((
        lookahead(|at| builder.encloses_over(at)).ignore_then(parenthesised),
        lookahead(|at| !builder.encloses_over(at)).ignore_then(plain),
    )));
    let from = just(Token::From).ignore_then(before_equals);
    let marked = |keyword| just(keyword).or_not().map(|mark| mark.is_some());
    let head = group((marked(Token::Output), marked(Token::Associative), pattern, params.or_not()));
    let head = group((head.boxed(), over.or_not(), from.or_not())).then_ignore(just(Token::Equal)).boxed();

    // A comma continues a domain unless a new definition follows it.
    let more = just(Token::Comma)
        .then(lookahead(|at| !builder.starts_definition(at) && !builder.misuses_reserved(at)))
        .ignore_then(any.clone());
    let filter = just(Token::Colon).ignore_then(any.clone()).or_not();
    let body = group((any, more.repeated().collect::<Vec<_>>(), filter)).boxed();

    recursive(|definition| {
        let local = nested(definition).labelled(Wanted::Definition).boxed();
        let several = local.clone().separated_by(separator(builder)).at_least(1).allow_trailing().collect();
        let locals = within(Token::OpenParen, several).or(local.map(|only| vec![only]));
        let locals = just(Token::Where).ignore_then(locals).or_not().map(Option::unwrap_or_default);
        group((head, body, locals)).map_with(|(head, (first, more, filter), locals), e| {
            let ((output, associative, target, params), over, from) = head;
            let may_be_domain = !output && target.name().is_some() && params.is_none() && from.is_none();
            let (span, body) = (builder.span(e.span()), builder.body(first, more, filter, may_be_domain));
            builder.definition(Definition { span, output, associative, target, params, over, from, body, locals })
        })
    })
    .boxed()
}
