//! The core language. All sugar is gone, every conversion is explicit, and no value is a function.
//!
//! Definitions form a flat list. Each [`Var`] is bound at exactly one place in the program, and a definition may
//! read any variable that is in scope at all of its uses, as a nested function does.

use crystal_source::Span;
use crystal_value::Type;

use crate::{Cause, Comparison, Prim, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DefId(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub vars: Vec<VarInfo>,
    /// Only the definitions that the outputs can reach.
    pub defs: Vec<Def>,
    pub systems: Vec<System>,
    /// The values that come from outside. They are bound before everything else.
    pub inputs: Vec<Var>,
    pub outputs: Vec<Output>,
}

#[derive(Clone, Debug)]
pub struct VarInfo {
    /// `None` for a variable that the compiler introduced. Error messages show only named ones.
    pub name: Option<String>,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Def {
    pub name: String,
    pub span: Span,
    pub params: Vec<Var>,
    /// The innermost variable that the definition reads from outside itself, directly or through the definitions
    /// it calls; `None` if it reads only inputs. A constant's value and an equation's table last as long as one
    /// binding of the anchor. Parameters count as bound from left to right.
    pub anchor: Option<Var>,
    pub kind: DefKind,
    pub body: Expr,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a program has few definitions, and they are never moved")]
pub enum DefKind {
    /// Evaluated by substitution. It is `recursive` if it can call itself, through any other definitions.
    Function { recursive: bool },
    /// Has no parameters, is evaluated at most once, when needed, and cannot need itself.
    Constant,
    /// Each element is evaluated at most once, when needed. The parameters are its indices.
    Equation(Equation),
}

#[derive(Clone, Debug)]
pub struct Equation {
    pub system: SystemId,
    /// Whether the parameters are an index of the `over`. It is a left-to-right `and` (see [`Expr::If`]) of the
    /// comparisons of the chains, the memberships and the filter. `None` if the domain is inferred.
    ///
    /// [`Expr::If`]: ExprKind::If
    pub domain: Option<Expr>,
    pub start: Start,
}

/// The value with which an element enters a cycle.
#[derive(Clone, Debug)]
pub enum Start {
    /// It is recomputed within each round.
    None,
    /// `false` or `{}`, which counts only in a cycle where no member has a `from`.
    Default(Expr),
    From(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SystemId(pub u32);

/// Equations with one anchor that can call each other, or one equation with an `over` that cannot call itself.
#[derive(Clone, Debug)]
pub struct System {
    pub equations: Vec<DefId>,
    pub recursive: bool,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

/// Operands are evaluated from left to right.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Scalar(Scalar),
    Var(Var),
    Prim(Prim, Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    /// Also `a and b`, as `If(a, b, false)`, and `a or b`, as `If(a, true, b)`. The condition is a bool.
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// Evaluates the value, then the body.
    Let(Var, Box<Expr>, Box<Expr>),
    /// Applies a function, or reads a constant or an element of an equation.
    Call(DefId, Vec<Expr>),
    /// Has no value, and any type. The operands are the values that the cause's message shows.
    Undefined(Cause, Vec<Expr>),
    Record(Vec<Expr>),
    Field(Box<Expr>, usize),
    /// A tuple of these elements.
    Tuple(Vec<Expr>),
    /// The tuple of one element for each binding that the generators make.
    Comprehension(Vec<Generator>, Box<Expr>),
    /// Reduces a tuple or set whose elements have the fold's type. The last operand is the value if it is empty.
    Reduce(Box<Fold>, Box<Expr>, Box<Expr>),
    Scan(Box<Fold>, Box<Expr>),
    Beta(Box<Beta>),
    /// `first`, `exists` and `forall`: `found` for the first binding that the generators make, else `otherwise`.
    Search {
        generators: Vec<Generator>,
        found: Box<Expr>,
        otherwise: Box<Expr>,
    },
}

#[derive(Clone, Debug)]
pub enum Generator {
    /// Binds the ints between the ends. Only in a `Search` may `high` be absent, and then `down` is false.
    Range {
        index: Var,
        low: End,
        high: Option<End>,
        down: bool,
    },
    /// Binds each element of a tuple or set.
    Each(Var, Expr),
    Let(Var, Expr),
    Filter(Expr),
}

/// An int that ends a range, and is part of it unless `strict`.
#[derive(Clone, Debug)]
pub struct End {
    pub value: Expr,
    pub strict: bool,
}

/// A function of two values of one type to that type, with what is known of it.
#[derive(Clone, Debug)]
pub struct Fold {
    pub kind: FoldKind,
    pub left: Var,
    pub right: Var,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoldKind {
    /// `+`. In a reduce or beta of ints, or records of them, only the totals have to fit.
    Sum,
    Concat,
    Union,
    /// Any other function that may be regrouped.
    Associative,
    Ordered,
}

#[derive(Clone, Debug)]
pub struct Beta {
    pub fold: Fold,
    /// Two tuples, whose lengths have been checked to be equal. The values have the fold's type.
    pub keys: Expr,
    pub values: Expr,
    pub form: BetaForm,
}

#[derive(Clone, Debug)]
pub enum BetaForm {
    /// A record of key and result for each distinct key, ascending.
    Sparse,
    /// A result for each int key below `count`, which has been checked not to be negative.
    Dense {
        count: Expr,
        empty: Expr,
    },
    Census,
}

/// Operations on tuples and sets. Operands that meet have the same type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// `(tuple or set)`
    Size,
    /// `(tuple, int)`
    Index,
    /// `(a, b)`, of records, tuples or sets. Lexicographic: the first pair of leaves that differ decides, and
    /// a NaN met in a tuple before that makes every comparison false but `!=`.
    Compare(Comparison),
    /// `(a, b)` of any type: -1, 0 or 1 in the order of sorting, where NaN equals itself and comes last.
    Order,
    /// `(element, tuple or set)`
    Member,
    /// `(tuple, tuple)`
    Concat,
    Union,
    Intersect,
    Minus,
    /// `(tuple)`
    ToSet,
    /// `(tuple or set)`; stable.
    Sorted,
    /// `(tuple, int, element)`
    Update,
}

impl std::ops::Index<Var> for Program {
    type Output = VarInfo;

    fn index(&self, var: Var) -> &VarInfo {
        &self.vars[var.0 as usize]
    }
}

impl std::ops::Index<DefId> for Program {
    type Output = Def;

    fn index(&self, def: DefId) -> &Def {
        &self.defs[def.0 as usize]
    }
}

impl std::ops::Index<SystemId> for Program {
    type Output = System;

    fn index(&self, system: SystemId) -> &System {
        &self.systems[system.0 as usize]
    }
}

impl Def {
    pub fn has_start(&self) -> bool {
        matches!(&self.kind, DefKind::Equation(Equation { start: Start::Default(_) | Start::From(_), .. }))
    }

    /// Visits the domain, the start value and the body.
    pub fn for_each_expr<'a>(&'a self, mut visit: impl FnMut(&'a Expr)) {
        if let DefKind::Equation(equation) = &self.kind {
            equation.domain.iter().for_each(&mut visit);
            if let Start::Default(start) | Start::From(start) = &equation.start {
                visit(start);
            }
        }
        visit(&self.body);
    }
}

impl Generator {
    pub fn for_each_expr<'a>(&'a self, mut visit: impl FnMut(&'a Expr)) {
        match self {
            Generator::Range { low, high, .. } => {
                std::iter::once(low).chain(high).for_each(|end| visit(&end.value));
            }
            Generator::Each(_, value) | Generator::Let(_, value) | Generator::Filter(value) => visit(value),
        }
    }
}

impl Expr {
    pub fn for_each_child<'a>(&'a self, mut visit: impl FnMut(&'a Expr)) {
        use ExprKind::*;
        match &self.kind {
            Scalar(_) | Var(_) => {}
            Prim(_, all) | Builtin(_, all) | Call(_, all) | Undefined(_, all) | Record(all) | Tuple(all) => {
                all.iter().for_each(visit);
            }
            If(condition, then, otherwise) => [condition, then, otherwise].into_iter().for_each(|e| visit(e)),
            Let(_, value, body) => [value, body].into_iter().for_each(|e| visit(e)),
            Field(record, _) => visit(record),
            Comprehension(generators, element) => {
                generators.iter().for_each(|generator| generator.for_each_expr(&mut visit));
                visit(element);
            }
            Reduce(fold, operand, empty) => [&**operand, &fold.body, empty].into_iter().for_each(visit),
            Scan(fold, operand) => [&**operand, &fold.body].into_iter().for_each(visit),
            Beta(beta) => {
                [&beta.keys, &beta.values, &beta.fold.body].into_iter().for_each(&mut visit);
                if let BetaForm::Dense { count, empty } = &beta.form {
                    [count, empty].into_iter().for_each(visit);
                }
            }
            Search { generators, found, otherwise } => {
                generators.iter().for_each(|generator| generator.for_each_expr(&mut visit));
                [found, otherwise].into_iter().for_each(|e| visit(e));
            }
        }
    }
}
