//! Solves a monotone equation of bools over two indices as a whole relation, on rows of bits.
//!
//! Its right side must be a disjunction in which each term that reads the equation is a composition:
//! `exists z : a(x, z) and b(z, y)`, where `a`, `b` or both are the equation itself. Such an equation is monotone and
//! starts from `false`, so its value is the least fixed point, which may be reached in any order. All else is evaluated
//! for every index, whether it is needed or not, so a failure sends the system back to evaluation on demand.

use crystal_core::{self as core, Comparison, DefId, DefKind, Expr, ExprKind, Generator, Prim, Scalar, Start, Var};
use crystal_machine::{Atom, Collective, End, Failure, Op, Reg, Replay};
use crystal_value::Type;

use crate::expressions::sequence;
use crate::merges::exact_operator;
use crate::scope::Entry;
use crate::summary::{conjuncts, reads_any};
use crate::{Leaves, Translator};

/// With more indices than this on an axis, the few elements that are asked for are likely to cost less than all.
const WIDEST: i64 = 1 << 16;

pub struct Relation<'a> {
    id: DefId,
    system: core::SystemId,
    indices: [Var; 2],
    /// For each index, its lower and its upper end, and whether each is strict.
    ends: [[(&'a Expr, bool); 2]; 2],
    /// The terms that do not read the equation.
    base: Vec<&'a Expr>,
    compositions: Vec<Composition<'a>>,
}

struct Composition<'a> {
    range: &'a Generator,
    middle: Var,
    /// The conjuncts of `a` and of `b`. There are none where that is the equation.
    factors: [Vec<&'a Expr>; 2],
}

/// The ints from `first` to `last`.
#[derive(Clone, Copy)]
struct Span {
    first: Atom,
    last: Atom,
}

pub fn is(expr: &Expr, value: bool) -> bool {
    matches!(expr.kind, ExprKind::Scalar(Scalar::Bool(found)) if found == value)
}

fn is_var(expr: &Expr, var: Var) -> bool {
    matches!(expr.kind, ExprKind::Var(found) if found == var)
}

fn disjuncts(condition: &Expr) -> Vec<&Expr> {
    match &condition.kind {
        ExprKind::If(left, then, right) if is(then, true) => [disjuncts(left), disjuncts(right)].concat(),
        _ => vec![condition],
    }
}

/// The one generator and the conjuncts of an `exists`, or of an `\or` that means the same.
fn existential(term: &Expr) -> Option<(&Generator, Vec<&Expr>)> {
    let (generators, element) = match &term.kind {
        ExprKind::Search { generators, found, otherwise } if is(found, true) && is(otherwise, false) => {
            (generators, None)
        }
        ExprKind::Reduce(fold, operand, _) if exact_operator(fold) == Some(Prim::Or) => {
            let ExprKind::Comprehension(generators, element) = &operand.kind else { return None };
            (generators, Some(&**element))
        }
        _ => return None,
    };
    let filter = match &generators[1..] {
        [] => None,
        [Generator::Filter(filter)] => Some(filter),
        _ => return None,
    };
    Some((&generators[0], filter.into_iter().chain(element).flat_map(conjuncts).collect()))
}

/// A lower or an upper end of one of the indices: which index, which end, and whether it is strict.
fn end<'e>(condition: &'e Expr, indices: &[Var]) -> Option<(usize, usize, &'e Expr, bool)> {
    use Comparison::*;
    let ExprKind::Prim(Prim::Compare(comparison), sides) = &condition.kind else { return None };
    let (less, greater) = match comparison {
        Less | LessEqual => (&sides[0], &sides[1]),
        Greater | GreaterEqual => (&sides[1], &sides[0]),
        Equal | NotEqual => return None,
    };
    let strict = matches!(comparison, Less | Greater);
    let of = |index: &Expr| indices.iter().position(|&var| is_var(index, var));
    of(greater).map(|axis| (axis, 0, less, strict)).or_else(|| of(less).map(|axis| (axis, 1, greater, strict)))
}

impl<'a> Translator<'a> {
    pub(crate) fn relation(&self, id: DefId) -> Option<Relation<'a>> {
        let def = &self.core[id];
        let DefKind::Equation(core::Equation { system, domain: Some(domain), start: Start::Default(_) }) = &def.kind
        else {
            return None;
        };
        let indices: [Var; 2] = def.params[..].try_into().ok()?;
        let ints = indices.iter().all(|&index| self.core[index].ty == Type::Int);
        if !ints || def.body.ty != Type::Bool || (self.options.on_demand)(*system) {
            return None;
        }
        let ends = self.box_of(domain, indices)?;
        let (base, recursive): (Vec<_>, Vec<_>) =
            disjuncts(&def.body).into_iter().partition(|term| self.summary.ends(term));
        let compositions =
            recursive.into_iter().map(|term| self.composition(term, id, indices)).collect::<Option<Vec<_>>>()?;
        (!compositions.is_empty()).then_some(Relation { id, system: *system, indices, ends, base, compositions })
    }

    /// For each index, its lower and its upper end and whether each is strict, if a domain says no more than that.
    pub(crate) fn box_of<const N: usize>(
        &self,
        domain: &'a Expr,
        indices: [Var; N],
    ) -> Option<[[(&'a Expr, bool); 2]; N]> {
        let mut ends = [[None; 2]; N];
        for condition in conjuncts(domain) {
            let (axis, side, value, strict) = end(condition, &indices)?;
            if !self.is_free_of(value, &indices, &indices) || ends[axis][side].replace((value, strict)).is_some() {
                return None;
            }
        }
        let ends: Option<Vec<_>> = ends.into_iter().map(|[low, high]| Some([low?, high?])).collect();
        ends?.try_into().ok()
    }

    fn composition(&self, term: &'a Expr, id: DefId, [x, y]: [Var; 2]) -> Option<Composition<'a>> {
        let (range @ Generator::Range { index: z, low, high: Some(high), .. }, mut rest) = existential(term)? else {
            return None;
        };
        let all = [x, y, *z];
        if ![low, high].iter().all(|end| self.is_free_of(&end.value, &all, &all)) {
            return None;
        }
        let own = [[x, *z], [*z, y]].map(|pair| {
            let is_own = |part: &mut &Expr| {
                matches!(&part.kind, ExprKind::Call(def, args) if *def == id && args.iter().zip(pair).all(|(arg, var)| is_var(arg, var)))
            };
            rest.extract_if(.., is_own).count() > 0
        });
        let avoids = |index| rest.iter().all(|part| self.is_free_of(part, &[index], &all));
        let factors = match own {
            [true, true] if rest.is_empty() => [Vec::new(), Vec::new()],
            [false, true] if !rest.is_empty() && avoids(y) => [rest, Vec::new()],
            [true, false] if !rest.is_empty() && avoids(x) => [Vec::new(), rest],
            _ => return None,
        };
        Some(Composition { range, middle: *z, factors })
    }

    /// Whether an expression surely ends and reads none of `vars`, which are among the `innermost` in its scope.
    fn is_free_of(&self, expr: &Expr, vars: &[Var], innermost: &[Var]) -> bool {
        self.summary.ends(expr) && !reads_any(self.core, expr, vars) && !self.calls_within(expr, innermost)
    }

    /// The element whose indices are bound, and known to be in the domain.
    pub(crate) fn related(&mut self, relation: &Relation<'a>) -> Leaves {
        let solution = self.solution(relation.id, relation.system, |this| this.solve(relation));
        relation.indices.iter().zip(&solution[1..]).fold(vec![solution[0].into()], |tuple, (&index, &first)| {
            let place = self.builder.compute_total(Prim::Subtract, &[self.scopes.value(index)[0], first.into()]);
            self.builder.fetch(sequence(&tuple), place)
        })
    }

    /// The rows of the fixed point, and the first index on each axis.
    fn solve(&mut self, relation: &Relation<'a>) -> Leaves {
        let assume = |this: &mut Self, a, comparison, b| {
            let holds = this.builder.compare(a, comparison, b);
            this.builder.check(holds, Failure::Replay(Replay::Demand(relation.system)));
        };
        let spans = relation.ends.map(|ends| {
            let [low, high] = ends.map(|(value, strict)| End { value: self.scalar(value, Type::Int), strict });
            let axis = self.builder.axis(None, low, high, false);
            let (first, last) = self.extremes(axis);
            Span { first, last }
        });
        let extents = spans.map(|span| self.extent(span.first, span.last));
        for extent in extents {
            assume(self, extent, Comparison::Greater, 0.into());
            assume(self, extent, Comparison::LessEqual, WIDEST.into());
        }
        for composition in &relation.compositions {
            let axis = self.walk(composition.range).axis;
            let (first, last) = self.extremes(axis);
            // `z` stands for the index that the equation's own factor does not share with the left side.
            for (span, _) in spans.iter().rev().zip(&composition.factors).filter(|(_, factor)| factor.is_empty()) {
                assume(self, first, Comparison::Equal, span.first);
                assume(self, last, Comparison::Equal, span.last);
            }
        }
        let base = relation.base.iter().map(|&term| (relation.indices, vec![term])).collect();
        let mut operands = vec![self.bit_rows(spans, base).into()];
        for (side, span) in spans.into_iter().enumerate() {
            let term = |composition: &Composition<'a>| {
                let mut pair = [composition.middle; 2];
                pair[side] = relation.indices[side];
                Some((pair, composition.factors[side].clone())).filter(|(_, factor)| !factor.is_empty())
            };
            let terms: Vec<_> = relation.compositions.iter().filter_map(term).collect();
            operands.push(if terms.is_empty() {
                self.empty(&words(2))
            } else {
                self.bit_rows([span; 2], terms).into()
            });
        }
        operands.push(extents[1]);
        let transitive = relation.compositions.iter().any(|composition| composition.factors.iter().all(Vec::is_empty));
        let op = Op::Collective(Collective::Closure { transitive }, operands);
        vec![self.builder.leaf(op, Type::tuple(Type::tuple(Type::Bool))).into(), spans[0].first, spans[1].first]
    }

    /// The disjunction of some terms, each with its variables for the row and the column, and its conjuncts.
    fn bit_rows(&mut self, spans: [Span; 2], terms: Vec<([Var; 2], Vec<&'a Expr>)>) -> Reg {
        let [rows, columns] = spans.map(|span| {
            let [low, high] = [span.first, span.last].map(|value| End { value, strict: false });
            self.builder.axis(None, low, high, false)
        });
        let body = self.block(Entry::Processor, |this| {
            let body = this.block(Entry::Processor, |this| {
                let mut any = false.into();
                for (pair, factors) in &terms {
                    let holds = this.scoped(|this| {
                        pair.iter()
                            .zip([rows, columns])
                            .for_each(|(&var, axis)| this.scopes.bind(var, vec![axis.index.into()]));
                        this.all_hold(factors)
                    });
                    any = this.builder.compute(Prim::Or, &[any, holds]);
                }
                vec![any]
            });
            let bools = this.builder.leaf(Op::Map { space: vec![columns], body }, Type::tuple(Type::Bool));
            this.builder.value(Op::Collective(Collective::Bits, vec![bools.into()]), &words(1))
        });
        self.builder.leaf(Op::Map { space: vec![rows], body }, words(2))
    }

    pub(crate) fn all_hold(&mut self, conditions: &[&'a Expr]) -> Atom {
        let [first, rest @ ..] = conditions else { return true.into() };
        let holds = self.certain_as(first, &Type::Bool)[0];
        self.branch(holds, |this, holds| vec![if holds { this.all_hold(rest) } else { false.into() }])[0]
    }
}

/// Ints inside this many levels of tuples.
fn words(levels: usize) -> Type {
    (0..levels).fold(Type::Int, |ty, _| Type::tuple(ty))
}
