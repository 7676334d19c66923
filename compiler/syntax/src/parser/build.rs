//! Makes the nodes of the tree, and reports the mistakes that the grammar lets through in order to explain them.

use std::cell::RefCell;

use chumsky::ParseResult;
use chumsky::span::SimpleSpan;
use crystal_source::{Diagnostic, Span};

use super::Unexpected;
use crate::ast::*;
use crate::lexer::Lexed;
use crate::token::Token;
use crate::{MAX_HEIGHT, literal};

/// Stands for an expression that was reported. No tree that holds one is returned.
const REPORTED: ExprKind = ExprKind::Bool(false);

pub struct Builder<'a> {
    pub(super) lexed: &'a Lexed<'a>,
    errors: RefCell<Vec<Diagnostic>>,
}

impl<'a> Builder<'a> {
    pub fn new(lexed: &'a Lexed<'a>) -> Builder<'a> {
        Builder { lexed, errors: RefCell::default() }
    }

    pub fn report(&self, error: Diagnostic) {
        self.errors.borrow_mut().push(error);
    }

    /// The tree if nothing was wrong, else all errors in source order.
    pub fn finish<T>(&self, parsed: ParseResult<T, Unexpected>) -> Result<T, Vec<Diagnostic>> {
        let (tree, unexpected) = parsed.into_output_errors();
        let mut errors = self.lexed.errors.clone();
        errors.append(&mut self.errors.borrow_mut());
        errors.extend(unexpected.into_iter().filter_map(|unexpected| self.explain(unexpected)));
        errors.sort_by_key(|error| error.span().map(|span| span.start));
        errors.dedup_by_key(|error| error.span().map(|span| span.start));
        tree.filter(|_| errors.is_empty()).ok_or(errors)
    }

    /// The bytes of a run of tokens. Past the last token, it is the empty span just after it.
    pub fn span(&self, tokens: SimpleSpan) -> Span {
        let spans = &self.lexed.spans;
        match spans.get(tokens.start..tokens.end) {
            Some([first, .., last]) => first.to(*last),
            Some([only]) => *only,
            _ => {
                let end = spans.last().map_or(0, |last| last.end);
                Span { file: self.lexed.file, start: end, end }
            }
        }
    }

    pub fn span_at(&self, token: usize) -> Span {
        self.span((token..token + 1).into())
    }

    pub fn text(&self, span: Span) -> &'a str {
        &self.lexed.text[span.range()]
    }

    pub fn name(&self, token: SimpleSpan) -> Name {
        let span = self.span(token);
        Name { text: self.text(span).into(), span }
    }

    pub fn path(&self, token: SimpleSpan) -> Name {
        let span = self.span(token);
        Name {
            text: literal::text(self.text(span), span).map_err(|error| self.report(*error)).unwrap_or_default(),
            span,
        }
    }

    pub fn atom(&self, token: SimpleSpan) -> ExprKind {
        let span = self.span(token);
        let written = self.text(span);
        let atom = match self.lexed.tokens[token.start] {
            Token::Number => literal::number(written, span),
            Token::Char => literal::char(written, span),
            Token::Text => literal::text(written, span).map(ExprKind::Text),
            Token::True => Ok(ExprKind::Bool(true)),
            Token::False => Ok(ExprKind::Bool(false)),
            _ => Ok(ExprKind::Name(written.into())),
        };
        atom.map_err(|error| self.report(*error)).unwrap_or(REPORTED)
    }

    pub fn expr(&self, kind: ExprKind, tokens: SimpleSpan) -> Expr {
        self.node(kind, self.span(tokens))
    }

    pub fn binary(&self, operator: Operator, left: Expr, right: Expr) -> Expr {
        let span = left.span.to(right.span);
        self.node(ExprKind::Binary(operator, Box::new(left), Box::new(right)), span)
    }

    fn node(&self, kind: ExprKind, span: Span) -> Expr {
        let height = height(&kind);
        if height <= MAX_HEIGHT as usize {
            return Expr { kind, span, height: height as u32 };
        }
        self.report(
            Diagnostic::new(format!("this expression is more than {MAX_HEIGHT} operations deep"))
                .at(span, "too deep")
                .help("put the terms in a tuple, and reduce it as in `\\+ [a, b, c]` or index it"),
        );
        Expr { kind: REPORTED, span, height: 0 }
    }

    /// An `else` is given as its span.
    pub fn conditional(&self, branches: Vec<(Result<Expr, Span>, Expr)>) -> ExprKind {
        let (count, mut guarded, mut otherwise) = (branches.len(), Vec::new(), None);
        for (position, (guard, value)) in branches.into_iter().enumerate() {
            match guard {
                Ok(guard) => guarded.push((guard, value)),
                Err(_) if position + 1 == count => otherwise = Some(Box::new(value)),
                Err(span) => self.report(
                    Diagnostic::new("`else` must be the last branch")
                        .at(span, "no branch after this one could be taken")
                        .help("move it to the end of the conditional"),
                ),
            }
        }
        ExprKind::Conditional(guarded, otherwise)
    }

    pub fn fold(&self, sign: Token, function: Expr, operand: Expr) -> ExprKind {
        use Operator::*;
        let written = format!("{}{}", sign.spelling(), self.text(function.span));
        if let ExprKind::Operator(operator) = function.kind
            && !matches!(operator, Add | Multiply | And | Or | Union | Intersect | Concat)
        {
            self.report(
                Diagnostic::new(format!("there is no `{written}`"))
                    .at(function.span, "this operator cannot reduce or scan")
                    .note("they take `+ * and or union intersect ::` or the name of a function")
                    .help(format!("define `f(a, b) = a {operator} b` and write `{}f`", sign.spelling())),
            );
        }
        let mut base = &operand;
        while let ExprKind::Index(inner, _) = &base.kind {
            base = inner;
        }
        if base.span != operand.span && matches!(base.kind, ExprKind::Comprehension(..)) {
            self.report(
                Diagnostic::new(format!("is this a subscript of the operand of `{written}`, or of its result?"))
                    .at(Span { start: base.span.end, ..operand.span }, "this needs parentheses")
                    .help(format!(
                        "write `({written} […])[i]` for the result, or `{written} ([…][i])` for the operand"
                    )),
            );
        }
        let fold = if sign == Token::Scan { ExprKind::Scan } else { ExprKind::Reduce };
        fold(Box::new(function), Box::new(operand))
    }

    pub fn subscript(&self, expr: Expr) -> Subscript {
        let Some(chain) = as_chain(&expr) else { return Subscript::At(expr) };
        if let [_, second, ..] = &chain.names[..] {
            self.report(
                Diagnostic::new("a slice binds one index")
                    .at(second.span, "this is a second")
                    .help("give each axis its own subscript, as in `A[0 <= i < n, i < j < n]`"),
            );
        }
        Subscript::Slice(chain)
    }

    pub fn generator(&self, expr: Expr) -> Generator {
        as_generator(&expr).unwrap_or_else(|| {
            self.report(not_a_generator(&expr));
            Generator::Named(Name { text: "".into(), span: expr.span })
        })
    }

    /// What follows a definition's `=`: an expression, any more after commas, and a filter.
    pub fn body(&self, first: Expr, more: Vec<Expr>, filter: Option<Expr>, may_be_domain: bool) -> Body {
        let span = first.span.to(more.last().unwrap_or(&first).span);
        let opening = as_generator(&first).filter(|_| may_be_domain);
        let Some(extra) = more.first().or(filter.as_ref()) else {
            return match opening {
                Some(only) => Body::Either(first, Generators { list: vec![only], filter, span }),
                None => Body::Value(first),
            };
        };
        let meant_as_domain = may_be_domain && matches!(first.kind, ExprKind::Compare(..));
        if meant_as_domain || opening.is_some() && more.iter().all(|expr| as_generator(expr).is_some()) {
            let list = std::iter::once(first).chain(more).map(|expr| self.generator(expr)).collect();
            return Body::Domain(Generators { list, filter, span });
        }
        self.report(match more.is_empty() {
            true => Diagnostic::new("only a named domain may end in a filter")
                .at(extra.span, "this filter follows a value")
                .help("a domain is written `D = 0 <= i < n : p`, and a filtered tuple `[e | 0 <= i < n : p]`"),
            false => Diagnostic::new("expected a definition, found an expression")
                .at(extra.span, "this has no name")
                .help("write `name = …`, or put brackets round the values of a tuple"),
        });
        Body::Value(first)
    }

    /// Reports the parts of a definition that do not go together.
    pub fn definition(&self, definition: Definition) -> Definition {
        let Definition { target, params, over, .. } = &definition;
        let report = |message: &str, span, help: &str| self.report(Diagnostic::new(message).at(span, "").help(help));
        if definition.output && params.is_some() {
            report("an output cannot have parameters", target.span(), "define the function, and output a call of it");
        }
        if definition.associative && params.as_ref().is_none_or(|params| params.len() != 2) {
            let help = "write `associative f(x, y) = …`";
            report("only a function of two parameters can be `associative`", target.span(), help);
        }
        if let (Some(over), None) = (over, params) {
            report("an `over` needs parameters to bind", over.span, "write `F(i) over 0 <= i < n = …`");
        }
        for generator in over.iter().flat_map(|over| &over.list).filter(|g| matches!(g, Generator::Value(..))) {
            report("an `over` cannot name a value", generator.span(), "name it in the definition's `where`");
        }
        for local in definition.locals.iter().filter(|local| local.output) {
            report(
                "`output` is for the top level only",
                local.target.span(),
                "move this definition out of the `where`",
            );
        }
        definition
    }
}

impl Pattern {
    pub(super) fn of_name(name: Name) -> Pattern {
        if &*name.text == "_" { Pattern::Ignore(name.span) } else { Pattern::Name(name) }
    }
}

fn as_name(expr: &Expr) -> Option<Name> {
    let ExprKind::Name(text) = &expr.kind else { return None };
    Some(Name { text: text.clone(), span: expr.span })
}

fn as_pattern(expr: &Expr) -> Option<Pattern> {
    match &expr.kind {
        ExprKind::Written(Collection::Tuple, parts) if !parts.is_empty() => {
            Some(Pattern::Tuple(parts.iter().map(as_pattern).collect::<Option<_>>()?, expr.span))
        }
        _ => as_name(expr).map(Pattern::of_name),
    }
}

/// Whether the comparisons of a chain all run down, or all up.
fn direction(links: &[(Operator, Expr)]) -> Option<bool> {
    let all = |allowed: [Operator; 2]| links.iter().all(|(operator, _)| allowed.contains(operator));
    let down = all([Operator::Greater, Operator::GreaterEqual]);
    (down || all([Operator::Less, Operator::LessEqual])).then_some(down)
}

fn as_chain(expr: &Expr) -> Option<Chain> {
    let ExprKind::Compare(from, links) = &expr.kind else { return None };
    let ((_, to), between) = links.split_last().filter(|(_, between)| !between.is_empty())?;
    let down = direction(links)?;
    let names = between.iter().map(|(_, term)| as_name(term)).collect::<Option<_>>()?;
    let strict = links.iter().map(|(operator, _)| matches!(operator, Operator::Less | Operator::Greater)).collect();
    Some(Chain { from: (**from).clone(), names, to: to.clone(), strict, down })
}

fn as_generator(expr: &Expr) -> Option<Generator> {
    let expr = expr.without_parentheses();
    if let ExprKind::Compare(element, links) = &expr.kind
        && let [(Operator::In, source)] = &links[..]
    {
        return Some(Generator::In(as_pattern(element)?, source.clone()));
    }
    as_name(expr).map(Generator::Named).or_else(|| as_chain(expr).map(Generator::Chain))
}

fn not_a_generator(expr: &Expr) -> Diagnostic {
    let error = Diagnostic::new("expected a generator");
    match &expr.without_parentheses().kind {
        ExprKind::Compare(element, links) if matches!(links[..], [(Operator::In, _)]) => {
            error.at(element.span, "this is not a name or a pattern").help("write `x in S` or `[u, v] in S`")
        }
        ExprKind::Compare(_, links) if links.len() > 1 => {
            let not_a_name = links[..links.len() - 1].iter().find(|(_, term)| as_name(term).is_none());
            match not_a_name.filter(|_| direction(links).is_some()) {
                Some((_, term)) => error
                    .at(term.span, "this is not a name")
                    .help("a chain binds every term between its ends, so move any arithmetic to the ends"),
                None => error
                    .at(expr.span, "this chain does not run one way")
                    .help("use only `<` and `<=`, or only `>` and `>=`"),
            }
        }
        ExprKind::Compare(..) | ExprKind::Not(_) | ExprKind::Binary(Operator::And | Operator::Or, ..) => error
            .at(expr.span, "this is a condition")
            .help("a chain has two ends, commas separate generators, and a filter follows `:`, as in `0 <= i < n : p`"),
        _ => error.at(expr.span, "this binds no index").help("write `0 <= i < n`, `x in S`, or the name of a domain"),
    }
}

/// One more than the highest part. Lists that later become nested count for their length.
fn height(kind: &ExprKind) -> usize {
    fn highest<'e>(parts: impl IntoIterator<Item = &'e Expr>) -> usize {
        parts.into_iter().map(|part| part.height as usize).max().unwrap_or(0)
    }
    let of_chain = |chain: &Chain| highest([&chain.from, &chain.to]) + chain.names.len();
    let of_generator = |generator: &Generator| match generator {
        Generator::Chain(chain) => of_chain(chain),
        Generator::In(_, value) | Generator::Value(_, value) => highest([value]),
        Generator::Named(_) => 0,
    };
    1 + match kind {
        ExprKind::Bool(_) | ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Char(_) => 0,
        ExprKind::Text(_) | ExprKind::Name(_) | ExprKind::Operator(_) => 0,
        ExprKind::Parenthesised(inner) | ExprKind::Negate(inner) | ExprKind::Not(inner) => highest([&**inner]),
        ExprKind::Lambda(_, inner) | ExprKind::Size(inner) => highest([&**inner]),
        ExprKind::Binary(_, a, b) | ExprKind::Reduce(a, b) | ExprKind::Scan(a, b) => highest([&**a, b]),
        ExprKind::Compare(first, links) => highest(links.iter().map(|(_, e)| e).chain([&**first])) + links.len(),
        ExprKind::Call(function, arguments) => highest(arguments.iter().chain([&**function])) + arguments.len(),
        ExprKind::Written(_, elements) => highest(elements),
        ExprKind::Index(base, subscripts) => {
            let heights = subscripts.iter().map(|subscript| match subscript {
                Subscript::At(index) => highest([index]),
                Subscript::Slice(chain) => of_chain(chain),
            });
            heights.fold(highest([&**base]), usize::max) + subscripts.len()
        }
        ExprKind::Conditional(branches, otherwise) => {
            highest(branches.iter().flat_map(|(guard, value)| [guard, value]).chain(otherwise.as_deref()))
                + branches.len()
        }
        ExprKind::Comprehension(_, body, generators) | ExprKind::Binder(_, generators, body) => {
            let rest = highest(generators.filter.iter().chain([&**body]));
            generators.list.iter().map(of_generator).fold(rest, usize::max) + generators.list.len()
        }
    }
}
