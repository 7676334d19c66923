//! The syntax tree: the program as written, parentheses included.

use std::fmt;

use crystal_source::Span;

#[derive(Clone, Debug)]
pub struct File {
    pub items: Vec<Item>,
    /// Each runs from its `!` to the end of its line.
    pub comments: Vec<Span>,
}

#[derive(Clone, Debug)]
pub enum Item {
    /// `import "path"`; the name holds the path.
    ImportFile(Name),
    ImportModule(Name),
    Input(Name, Type),
    Definition(Box<Definition>),
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: Box<str>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Type {
    Named(Name),
    /// `[t]` is a tuple of any length, and `[t, u, …]` a written-out one.
    Tuple(Vec<Type>),
    Set(Box<Type>),
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub span: Span,
    pub output: bool,
    pub associative: bool,
    pub target: Pattern,
    /// `None` for a constant or a domain.
    pub params: Option<Vec<Pattern>>,
    pub over: Option<Generators>,
    pub from: Option<Expr>,
    pub body: Body,
    /// The definitions of its `where`.
    pub locals: Vec<Definition>,
}

#[derive(Clone, Debug)]
pub enum Body {
    Value(Expr),
    Domain(Generators),
    /// Reads both ways, as `0 <= i < n` does. Its uses decide.
    Either(Expr, Generators),
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Name(Name),
    Ignore(Span),
    Tuple(Vec<Pattern>, Span),
}

#[derive(Clone, Debug)]
pub struct Generators {
    pub list: Vec<Generator>,
    pub filter: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Generator {
    Chain(Chain),
    In(Pattern, Expr),
    /// The name of a domain or, after `over`, of a set.
    Named(Name),
    /// `pattern = e`
    Value(Pattern, Expr),
}

/// `from <= i < j < to`, or the same with `>` and `>=` if it runs `down`.
#[derive(Clone, Debug)]
pub struct Chain {
    pub from: Expr,
    pub names: Vec<Name>,
    pub to: Expr,
    /// For each comparison from left to right, whether it excludes equality.
    pub strict: Vec<bool>,
    pub down: bool,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// At most [`MAX_HEIGHT`](crate::MAX_HEIGHT).
    pub(crate) height: u32,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Bool(bool),
    Int(i64),
    Float(f64),
    Char(char),
    Text(Box<str>),
    Name(Box<str>),
    /// A bare operator, passed as a function.
    Operator(Operator),
    Lambda(Vec<Pattern>, Box<Expr>),
    Parenthesised(Box<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    /// Any operator but a comparison.
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// One comparison, or a chain of them.
    Compare(Box<Expr>, Vec<(Operator, Expr)>),
    /// `\op T`. The first part is a name or a bare operator.
    Reduce(Box<Expr>, Box<Expr>),
    Scan(Box<Expr>, Box<Expr>),
    Call(Box<Expr>, Vec<Expr>),
    Index(Box<Expr>, Vec<Subscript>),
    Size(Box<Expr>),
    Written(Collection, Vec<Expr>),
    Comprehension(Collection, Box<Expr>, Box<Generators>),
    /// The guarded branches, and the `else`.
    Conditional(Vec<(Expr, Expr)>, Option<Box<Expr>>),
    Binder(Binder, Box<Generators>, Box<Expr>),
}

#[derive(Clone, Debug)]
pub enum Subscript {
    At(Expr),
    /// A chain of one name.
    Slice(Chain),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    Tuple,
    Set,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binder {
    Exists,
    Forall,
    First,
    Argmin,
    Argmax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    In,
    NotIn,
    Concat,
    Union,
    Intersect,
    Minus,
    Add,
    Subtract,
    Multiply,
    Divide,
    Div,
    Mod,
    Power,
}

impl Expr {
    pub fn without_parentheses(&self) -> &Expr {
        let mut expr = self;
        while let ExprKind::Parenthesised(inner) = &expr.kind {
            expr = inner;
        }
        expr
    }
}

impl Pattern {
    pub fn span(&self) -> Span {
        match self {
            Pattern::Name(Name { span, .. }) | Pattern::Ignore(span) | Pattern::Tuple(_, span) => *span,
        }
    }

    pub fn name(&self) -> Option<&Name> {
        match self {
            Pattern::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The names and `_`s from left to right, each with the positions that lead to it.
    pub fn leaves(&self) -> Vec<(&Pattern, Vec<usize>)> {
        let Pattern::Tuple(parts, _) = self else { return vec![(self, Vec::new())] };
        let mut leaves = Vec::new();
        for (position, part) in parts.iter().enumerate() {
            for (leaf, mut path) in part.leaves() {
                path.insert(0, position);
                leaves.push((leaf, path));
            }
        }
        leaves
    }
}

impl Generator {
    pub fn span(&self) -> Span {
        match self {
            Generator::Chain(chain) => chain.span(),
            Generator::In(pattern, value) | Generator::Value(pattern, value) => pattern.span().to(value.span),
            Generator::Named(name) => name.span,
        }
    }
}

impl Chain {
    pub fn span(&self) -> Span {
        self.from.span.to(self.to.span)
    }
}

impl Binder {
    pub fn keyword(self) -> &'static str {
        match self {
            Binder::Exists => "exists",
            Binder::Forall => "forall",
            Binder::First => "first",
            Binder::Argmin => "argmin",
            Binder::Argmax => "argmax",
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Pattern::Name(name) => f.write_str(&name.text),
            Pattern::Ignore(_) => f.write_str("_"),
            Pattern::Tuple(parts, _) => {
                write!(f, "[{}]", parts.iter().map(Pattern::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(crate::token::Token::of_operator(*self).map_or("not in", |token| token.spelling()))
    }
}
