//! Solves a monotone equation over the vertices of a graph by rounds of its whole domain, as Bellman and Ford do.
//!
//! ```text
//! dist(v) over 0 <= v < n from inf = << v = 0 -> 0, else -> \min [dist(u) + w | [u, x, w] in E : x = v] >>
//! ```
//!
//! If every change goes the same way, the rounds reach the nearest fixed point on that side of the start values, which
//! is what solving the cycles one by one gives (Bekić's lemma). If not, or if anything fails, or the graph is so deep
//! that a frontier would be better, the system is replayed on demand.

use crystal_core::{self as core, Comparison, DefId, DefKind, Expr, ExprKind, Generator, Prim, Start, Var};
use crystal_machine::{Atom, End, Failure, Grouping, Merge, Op, Reg, Replay};
use crystal_value::Type;

use crate::few::offset;
use crate::generators::{Consumer, Item};
use crate::merges::exact_operator;
use crate::relations::is;
use crate::scope::Entry;
use crate::summary::reads_any;
use crate::{Leaves, Translator};

const MOST_ROUNDS: i64 = 256;
/// With more vertices than this, the few that are asked for are likely to cost less than all.
const MOST_VERTICES: i64 = 1 << 27;

pub struct Relaxation<'a> {
    id: DefId,
    system: core::SystemId,
    vertex: Var,
    ends: [(&'a Expr, bool); 2],
    start: &'a Expr,
}

/// The values of the round before, which answer the equation's reads of itself.
#[derive(Clone, Copy)]
pub struct Round {
    id: DefId,
    values: Reg,
    first: Atom,
}

impl<'a> Translator<'a> {
    pub(crate) fn relaxation(&self, id: DefId) -> Option<Relaxation<'a>> {
        let def = &self.core[id];
        let DefKind::Equation(core::Equation { system, domain: Some(domain), start }) = &def.kind else { return None };
        let (&[vertex], Start::Default(start) | Start::From(start)) = (&def.params[..], start) else { return None };
        let fits = self.core[*system].recursive
            && !(self.options.on_demand)(*system)
            && self.core[vertex].ty == Type::Int
            && matches!(def.body.ty, Type::Bool | Type::Int | Type::Float)
            && self.summary.ends(start)
            && self.is_monotone(&def.body, id, vertex);
        let [ends] = fits.then(|| self.box_of(domain, [vertex]))??;
        Some(Relaxation { id, system: *system, vertex, ends, start })
    }

    /// Whether an expression rises with the elements that it reads, and finds those in data rather than by their
    /// place, which would give the mapping an order.
    fn is_monotone(&self, expr: &Expr, id: DefId, vertex: Var) -> bool {
        let (fixed, rises) = (|expr: &Expr| self.summary.ends(expr), |expr: &Expr| self.is_monotone(expr, id, vertex));
        let follows_edges = |generator: &Generator| {
            let mut fits = true;
            generator.for_each_expr(|part| {
                fits &= fixed(part) && offset(self.core, part).is_none_or(|(base, _)| base != Some(vertex));
            });
            fits
        };
        match &expr.kind {
            _ if fixed(expr) => true,
            ExprKind::Call(callee, args) => {
                *callee == id && fixed(&args[0]) && !reads_any(self.core, &args[0], &[vertex])
            }
            ExprKind::If(condition, then, otherwise) => {
                let is_logical = is(then, true) || is(otherwise, false);
                (fixed(condition) || is_logical && rises(condition)) && rises(then) && rises(otherwise)
            }
            ExprKind::Let(_, value, body) => fixed(value) && rises(body),
            ExprKind::Prim(Prim::Min | Prim::Max, operands) => operands.iter().all(rises),
            ExprKind::Prim(Prim::Add, operands) => operands.iter().any(fixed) && operands.iter().all(rises),
            ExprKind::Prim(Prim::Subtract, operands) => rises(&operands[0]) && fixed(&operands[1]),
            ExprKind::Reduce(fold, operand, empty) => {
                let is_extreme = match exact_operator(fold) {
                    Some(Prim::And | Prim::Or) => expr.ty == Type::Bool,
                    operator => matches!(operator, Some(Prim::Min | Prim::Max)),
                };
                is_extreme
                    && fixed(empty)
                    && matches!(&operand.kind, ExprKind::Comprehension(generators, element)
                        if generators.iter().all(follows_edges) && rises(element))
            }
            ExprKind::Search { generators, found, otherwise } if is(found, true) && is(otherwise, false) => {
                matches!(&generators[..], [walks @ .., Generator::Filter(test)] if walks.iter().all(follows_edges) && rises(test))
            }
            _ => false,
        }
    }

    /// The element whose index is bound, and known to be in the domain.
    pub(crate) fn relaxed(&mut self, relaxation: &Relaxation<'a>) -> Leaves {
        let id = relaxation.id;
        let vertex = self.scopes.value(relaxation.vertex)[0];
        let Round { values, first, .. } = self.round.filter(|round| round.id == id).unwrap_or_else(|| {
            let solution = self.solution(id, relaxation.system, |this| this.relax(relaxation));
            Round { id, values: solution[0], first: solution[1].into() }
        });
        let place = self.builder.compute_total(Prim::Subtract, &[vertex, first]);
        self.builder.fetch(values, place)
    }

    /// The fixed point, and the first vertex.
    fn relax(&mut self, &Relaxation { id, system, vertex, ends, start }: &Relaxation<'a>) -> Leaves {
        let assume = |this: &mut Self, holds| this.builder.check(holds, Failure::Replay(Replay::Demand(system)));
        let body = &self.core[id].body;
        let [low, high] = ends.map(|(value, strict)| End { value: self.scalar(value, Type::Int), strict });
        let domain = self.builder.axis(None, low, high, false);
        let (first, last) = self.extremes(domain);
        let count = self.extent(first, last);
        let is_few = self.builder.compare(count, Comparison::LessEqual, MOST_VERTICES.into());
        assume(self, is_few);
        let tuple = Type::tuple(body.ty.clone());
        let everywhere = |this: &mut Self, value: &'a Expr| {
            this.tabulate(count, &tuple, |this, place| {
                let index = this.builder.compute(Prim::Add, &[first, place]);
                this.scopes.bind(vertex, vec![index]);
                this.certain_as(value, &body.ty)
            })
        };
        let initial = vec![everywhere(self, start).into(), false.into(), false.into()];
        let types = [tuple.clone(), Type::Bool, Type::Bool];
        let state = self.builder.value_regs(types.clone());
        let rounds = self.builder.axis_below((MOST_ROUNDS + 1).into());
        let body = self.block(Entry::Loop, |this| {
            let is_early = this.builder.compare(rounds.index.into(), Comparison::Less, MOST_ROUNDS.into());
            assume(this, is_early);
            let outer = this.round.replace(Round { id, values: state[0], first });
            let next = everywhere(this, body);
            this.round = outer;
            let now = this.directions(state[0], next, count);
            let ever = [0, 1].map(|way| this.builder.compute(Prim::Or, &[now[way], state[1 + way].into()]));
            let both = this.builder.compute(Prim::And, &ever);
            let one_way = this.builder.compute(Prim::Not, &[both]);
            assume(this, one_way);
            vec![this.builder.compute(Prim::Or, &now), next.into(), ever[0], ever[1]]
        });
        let last = self.builder.value(Op::Iterate { axis: Some(rounds), state, initial, body }, &Type::record(types));
        vec![last[0], first]
    }

    /// Whether any element has risen, and whether any has fallen. A NaN counts as both.
    fn directions(&mut self, old: Reg, new: Reg, count: Atom) -> Leaves {
        let (merge, flags) = (Merge::Leafwise(vec![Prim::Or; 2]), Type::record([Type::Bool, Type::Bool]));
        let axis = self.builder.axis_below(count);
        let compare = |this: &mut Self| {
            let [old, new] = [old, new].map(|values| this.builder.fetch(values, axis.index.into())[0]);
            let moved = [Comparison::LessEqual, Comparison::GreaterEqual].map(|comparison| {
                let holds = this.builder.compare(new, comparison, old);
                this.builder.compute(Prim::Not, &[holds])
            });
            Item::Value(moved.to_vec())
        };
        let send_all = |this: &mut Self, send: Consumer<'_, 'a>| {
            this.spread(axis, |this| {
                let moved = compare(this);
                send(this, moved);
            });
        };
        self.collect(merge, Grouping::Free, &flags, send_all).1
    }
}
