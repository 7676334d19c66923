//! The grammar of expressions and generators, tightest first.

use chumsky::prelude::*;

use super::{Builder, Extra, Rule, Tokens, Wanted, list, lookahead, nested, within};
use crate::ast::{Binder, Collection, Expr, ExprKind, Generator, Generators, Name, Operator, Pattern, Subscript};
use crate::token::Token;

/// The rules that the grammar of definitions builds on.
pub struct Expressions<'a> {
    pub any: Rule<'a, Expr>,
    /// Stops at a `=`, for the `over` and `from` that stand before a definition's own.
    pub before_equals: Rule<'a, Expr>,
    /// With no filter.
    pub generators: Rule<'a, Generators>,
    pub pattern: Rule<'a, Pattern>,
    pub params: Rule<'a, Vec<Pattern>>,
}

impl<'a> Expressions<'a> {
    pub fn new(builder: &'a Builder<'a>) -> Expressions<'a> {
        let pattern = pattern(builder);
        let params = within(Token::OpenParen, list(pattern.clone()).or_not().map(Option::unwrap_or_default));
        let mut outer = None;
        let any = recursive(|any| {
            let any = any.boxed();
            let generators = generators(builder, &any, &pattern);
            let primary = primary(builder, &any, &generators);
            let binder = binder(builder, &any, &generators, &params);
            let operand = prefixed(builder, postfixed(builder, &any, primary).or(binder).boxed());

            use Operator::*;
            let product = left_to_right(builder, operand, |op| matches!(op, Multiply | Divide | Div | Mod));
            let sum = left_to_right(builder, product, |op| matches!(op, Add | Subtract));
            let joined = left_to_right(builder, sum, |op| matches!(op, Concat | Union | Intersect | Minus));
            outer = Some((logical(builder, joined.clone(), false), generators));
            logical(builder, joined, true)
        });
        let (before_equals, generators) = outer.expect("`recursive` calls its closure at once");
        Expressions { any: any.boxed(), before_equals, generators, pattern, params }
    }
}

pub fn name<'a>(builder: &'a Builder<'a>) -> impl Parser<'a, Tokens<'a>, Name, Extra> + Clone {
    just(Token::Name).to_span().map(|tokens| builder.name(tokens))
}

/// Generators, and the `: filter` that may follow them.
pub fn filtered<'a>(generators: &Rule<'a, Generators>, any: &Rule<'a, Expr>) -> Rule<'a, Generators> {
    let filter = just(Token::Colon).ignore_then(any.clone()).or_not();
    generators.clone().then(filter).map(|(generators, filter)| Generators { filter, ..generators }).boxed()
}

fn pattern<'a>(builder: &'a Builder<'a>) -> Rule<'a, Pattern> {
    recursive(|pattern| {
        let tuple = within(Token::OpenBracket, list(nested(pattern)));
        name(builder).map(Pattern::of_name).or(tuple.map_with(|parts, e| Pattern::Tuple(parts, builder.span(e.span()))))
    })
    .boxed()
}

fn generators<'a>(builder: &'a Builder<'a>, any: &Rule<'a, Expr>, pattern: &Rule<'a, Pattern>) -> Rule<'a, Generators> {
    let value = lookahead(|at| builder.names_a_value(at))
        .ignore_then(pattern.clone())
        .then_ignore(just(Token::Equal))
        .then(any.clone())
        .map(|(pattern, value)| Generator::Value(pattern, value));
    let other = lookahead(|at| !builder.names_a_value(at)).ignore_then(any.clone()).map(|expr| builder.generator(expr));
    value
        .or(other)
        .labelled(Wanted::Generator)
        .separated_by(just(Token::Comma))
        .at_least(1)
        .collect()
        .map_with(|list, e| Generators { list, filter: None, span: builder.span(e.span()) })
        .boxed()
}

fn operator<'a>(passes: impl Fn(Operator) -> bool + Clone) -> impl Parser<'a, Tokens<'a>, Operator, Extra> + Clone {
    chumsky::primitive::select(move |token: Token, _| token.operator().filter(|&operator| passes(operator)))
}

fn bare_operator<'a>(builder: &'a Builder<'a>) -> impl Parser<'a, Tokens<'a>, Expr, Extra> + Clone {
    operator(|_| true).map_with(|operator, e| builder.expr(ExprKind::Operator(operator), e.span()))
}

/// An expression, or an operator that stands alone before a `,` or `)`.
fn argument<'a>(builder: &'a Builder<'a>, any: &Rule<'a, Expr>) -> Rule<'a, Expr> {
    let alone = lookahead(|at| matches!(builder.token(at + 1), Some(Token::Comma | Token::CloseParen)));
    alone.ignore_then(bare_operator(builder)).or(any.clone()).boxed()
}

fn primary<'a>(builder: &'a Builder<'a>, any: &Rule<'a, Expr>, generators: &Rule<'a, Generators>) -> Rule<'a, Expr> {
    enum Rest {
        Elements(Vec<Expr>),
        Generators(Box<Generators>),
    }
    let elements = just(Token::Comma).ignore_then(list(any.clone()).or_not()).or_not();
    let rest = just(Token::Bar)
        .ignore_then(filtered(generators, any))
        .map(|generators| Rest::Generators(Box::new(generators)))
        .or(elements.map(|elements| Rest::Elements(elements.flatten().unwrap_or_default())));
    let contents = any.clone().then(rest).or_not().boxed();
    let collection = |opener, collection| {
        within(opener, contents.clone()).map(move |contents| match contents {
            None => ExprKind::Written(collection, Vec::new()),
            Some((element, Rest::Generators(all))) => ExprKind::Comprehension(collection, Box::new(element), all),
            Some((first, Rest::Elements(mut elements))) => {
                elements.insert(0, first);
                ExprKind::Written(collection, elements)
            }
        })
    };

    let guard = just(Token::Else).to_span().map(|tokens| Err(builder.span(tokens))).or(any.clone().map(Ok));
    let branches = list(guard.then_ignore(just(Token::Arrow)).then(any.clone()));
    let bracketed = choice((
        collection(Token::OpenBracket, Collection::Tuple),
        within(Token::OpenParen, argument(builder, any)).map(|inner| ExprKind::Parenthesised(Box::new(inner))),
        within(Token::OpenSize, any.clone()).map(|inner| ExprKind::Size(Box::new(inner))),
        within(Token::OpenGuards, branches).map(|branches| builder.conditional(branches)),
        collection(Token::OpenBrace, Collection::Set),
    ));
    let atom = select! { token if Token::is_atom(token) => () }.to_span().map(|tokens| builder.atom(tokens));
    atom.or(bracketed).map_with(|kind, e| builder.expr(kind, e.span())).boxed()
}

fn binder<'a>(
    builder: &'a Builder<'a>,
    any: &Rule<'a, Expr>,
    generators: &Rule<'a, Generators>,
    params: &Rule<'a, Vec<Pattern>>,
) -> Rule<'a, Expr> {
    let keyword = select! {
        Token::Exists => Binder::Exists,
        Token::Forall => Binder::Forall,
        Token::First => Binder::First,
        Token::Argmin => Binder::Argmin,
        Token::Argmax => Binder::Argmax,
    };
    let body = just(Token::Colon).ignore_then(any.clone()).map(Box::new);
    let search = group((keyword, generators.clone(), body.clone()))
        .map(|(binder, generators, body)| ExprKind::Binder(binder, Box::new(generators), body));
    let lambda =
        just(Token::Fn).ignore_then(params.clone()).then(body).map(|(params, body)| ExprKind::Lambda(params, body));
    search.or(lambda).map_with(|kind, e| builder.expr(kind, e.span())).boxed()
}

fn postfixed<'a>(builder: &'a Builder<'a>, any: &Rule<'a, Expr>, primary: Rule<'a, Expr>) -> Rule<'a, Expr> {
    enum Postfix {
        Arguments(Vec<Expr>),
        Subscripts(Vec<Subscript>),
    }
    let arguments = within(Token::OpenParen, list(argument(builder, any)).or_not().map(Option::unwrap_or_default));
    let subscripts = within(Token::OpenBracket, list(any.clone().map(|expr| builder.subscript(expr))));
    let postfix = arguments.map(Postfix::Arguments).or(subscripts.map(Postfix::Subscripts));
    primary
        .foldl_with(postfix.repeated(), |operand, postfix, e| {
            let kind = match postfix {
                Postfix::Arguments(arguments) => ExprKind::Call(Box::new(operand), arguments),
                Postfix::Subscripts(subscripts) => ExprKind::Index(Box::new(operand), subscripts),
            };
            builder.expr(kind, e.span())
        })
        .boxed()
}

/// Prefix operators and `^`, which nest to the right.
fn prefixed<'a>(builder: &'a Builder<'a>, operand: Rule<'a, Expr>) -> Rule<'a, Expr> {
    recursive(|prefixed| {
        let exponent = just(Token::Caret).ignore_then(prefixed.clone()).or_not();
        let power = operand.then(exponent).map(|(base, exponent)| match exponent {
            Some(exponent) => builder.binary(Operator::Power, base, exponent),
            None => base,
        });
        let negation = just(Token::Dash).ignore_then(prefixed.clone()).map(|inner| ExprKind::Negate(Box::new(inner)));
        let named = just(Token::Name).to_span().map(|tokens| builder.expr(builder.atom(tokens), tokens));
        let function = named.or(bare_operator(builder)).labelled(Wanted::Function);
        let fold = group((one_of([Token::Reduce, Token::Scan]), function, prefixed))
            .map(|(sign, function, operand)| builder.fold(sign, function, operand));
        let prefix = negation.or(fold).map_with(|kind, e| builder.expr(kind, e.span()));
        nested(power.or(prefix).labelled(Wanted::Expression))
    })
    .boxed()
}

fn left_to_right<'a>(builder: &'a Builder<'a>, operand: Rule<'a, Expr>, level: fn(Operator) -> bool) -> Rule<'a, Expr> {
    let rest = operator(level).then(operand.clone()).repeated();
    operand.foldl(rest, |left, (operator, right)| builder.binary(operator, left, right)).boxed()
}

/// Comparisons, `not`, `and` and `or`.
fn logical<'a>(builder: &'a Builder<'a>, operand: Rule<'a, Expr>, with_equals: bool) -> Rule<'a, Expr> {
    use Operator::*;
    let relation = operator(move |operator| {
        matches!(operator, NotEqual | Less | LessEqual | Greater | GreaterEqual | In)
            || with_equals && operator == Equal
    });
    let relation = relation.or(just([Token::Not, Token::In]).to(NotIn));
    let links = relation.then(operand.clone()).repeated().collect::<Vec<_>>();
    let comparison = operand.then(links).map_with(|(first, links), e| match links.is_empty() {
        true => first,
        false => builder.expr(ExprKind::Compare(Box::new(first), links), e.span()),
    });
    let negation = just(Token::Not)
        .repeated()
        .foldr_with(comparison, |_, inner, e| builder.expr(ExprKind::Not(Box::new(inner)), e.span()));
    let conjunction = left_to_right(builder, negation.boxed(), |operator| operator == And);
    left_to_right(builder, conjunction, |operator| operator == Or)
}
