//! An int recursion with one self-call on each path, which jumps about, and is asked for at every index of a range.
//!
//! ```text
//! steps(n) = << n = 1 -> 0, else -> 1 + steps(next(n)) >>,    \max [steps(n) | 1 <= n < limit]
//! ```
//!
//! Only that range gets a table. It is filled a block at a time, and each processor of a block follows its chain of
//! calls with an accumulator, until the chain ends or reaches an earlier block. So chains that leave the range cost no
//! memory. If chains repeat too much of each other's work, or one fails or cycles, the system is replayed on demand.

use crystal_core::{self as core, Comparison, DefId, Expr, ExprKind, Prim};
use crystal_machine::{Atom, Axis, End, Failure, Grouping, Merge, Narrow, Op, Reg, Replay, Route, Table};
use crystal_value::Type;

use crate::few::offset;
use crate::generators::Item;
use crate::scope::Entry;
use crate::tail_calls::{Carrier, arguments, outcomes};
use crate::{Leaves, Translator};

/// Blocks double up to this size.
const BLOCK: i64 = 1 << 16;
/// How many calls inside the range a block may make: this many for each element, and for `SLACK` more. An element on
/// demand costs about as much.
const CALLS: i64 = 64;
const SLACK: i64 = 16;

/// The arguments of the self-call in a nest of one operator, and the other operands.
fn split(outcome: &Expr, id: DefId, operator: Prim) -> Option<(&[Expr], Vec<&Expr>)> {
    match &outcome.kind {
        ExprKind::Prim(prim, operands) if *prim == operator => [0, 1].into_iter().find_map(|side| {
            let (args, mut others) = split(&operands[side], id, operator)?;
            others.push(&operands[1 - side]);
            Some((args, others))
        }),
        _ => Some((arguments(outcome, id)?, Vec::new())),
    }
}

/// Carries the accumulator, whether a call is pending, and how many calls were inside the range.
struct Chain {
    id: DefId,
    operator: Prim,
    first: Atom,
    last: Atom,
    /// The start of the block.
    unknown: Atom,
}

impl<'a> Carrier<'a> for Chain {
    fn outcome(&mut self, this: &mut Translator<'a>, expr: &'a Expr, carried: &[Atom]) -> (Option<&'a [Expr]>, Leaves) {
        let (args, terms) = split(expr, self.id, self.operator).map_or((None, vec![expr]), |it| (Some(it.0), it.1));
        let total = terms.into_iter().fold(carried[0], |total, term| {
            let term = this.certain_as(term, &Type::Int)[0];
            this.builder.compute(self.operator, &[total, term])
        });
        let index = this.scopes.value(this.core[self.id].params[0])[0];
        let inside = this.is_between(self.first, index, Comparison::LessEqual, self.last);
        let inside = this.builder.compute(Prim::ToInt, &[inside]);
        (args, vec![total, args.is_some().into(), this.builder.compute_total(Prim::Add, &[carried[2], inside])])
    }

    fn goes_on(&mut self, this: &mut Translator<'a>, arguments: &[Atom]) -> Atom {
        let known = this.is_between(self.first, arguments[0], Comparison::Less, self.unknown);
        this.builder.compute(Prim::Not, &[known])
    }
}

impl<'a> Translator<'a> {
    /// The element at `index`, if the equation and the place of its call allow chains.
    pub(crate) fn chained(&mut self, id: DefId, index: &[Atom]) -> Option<Leaves> {
        let (def, system) = (&self.core[id], self.system_of(id)?);
        let (&[param], &[Atom::Reg(index)]) = (&def.params[..], index) else { return None };
        let (depth, axis) = self.scopes.space_of(index)?;
        let is_plain = self.core[param].ty == Type::Int && def.body.ty == Type::Int && !self.options.traced;
        if !is_plain || self.scopes.last_unrepeated(self.home_of(id).depth) != depth {
            return None;
        }
        let operator = [Prim::Add, Prim::Multiply, Prim::Min, Prim::Max].into_iter().find(|&operator| {
            let calls: Vec<_> = outcomes(&def.body).into_iter().filter_map(|it| split(it, id, operator)).collect();
            // Steps of a fixed size are the mapping's to sweep.
            calls.iter().any(|(args, _)| offset(self.core, &args[0]).is_none()) && self.is_linear(id, calls.len())
        })?;
        let table = self.at_depth(depth, |this| this.sweep_chains(id, system, operator, axis));
        Some(vec![self.cell(table, index.into(), Route::Shift(vec![0]))])
    }

    fn sweep_chains(&mut self, id: DefId, system: core::SystemId, operator: Prim, range: Axis) -> Reg {
        let narrow = (!(self.options.wide)(system)).then_some(Narrow { bits: 30, system });
        let table =
            Table { name: self.core[id].name.clone(), rank: 1, windowed: false, leaves: vec![Type::Int], narrow };
        let table = self.guessing(system, |this| {
            let (first, last) = this.extremes(range);
            let table = this.builder.allocate(table, vec![first], vec![last], None, Replay::Demand(system));
            let state = this.builder.value_regs([Type::Int]);
            let chain = Chain { id, operator, first, last, unknown: state[0].into() };
            let body = this.block(Entry::Loop, |this| this.fill_block(chain, table, system));
            this.builder.value(Op::Iterate { axis: None, state, initial: vec![first], body }, &Type::Int);
            vec![table.into()]
        });
        table[0].reg().expect("a table is in a register")
    }

    /// Gives whether there is another block, and its start.
    fn fill_block(&mut self, mut chain: Chain, table: Reg, system: core::SystemId) -> Leaves {
        let builder = &mut self.builder;
        let done = builder.compute(Prim::Subtract, &[chain.unknown, chain.first]);
        let rest = builder.compute(Prim::Subtract, &[chain.last, chain.unknown]);
        let span =
            [rest, (BLOCK - 1).into()].into_iter().fold(done, |span, most| builder.compute(Prim::Min, &[span, most]));
        let end = builder.compute(Prim::Add, &[chain.unknown, span]);
        let [low, high] = [chain.unknown, end].map(|value| End { value, strict: false });
        let (block, last) = (builder.axis(None, low, high, false), chain.last);
        let (_, calls) = self.collect(Merge::Leafwise(vec![Prim::Add]), Grouping::Free, &Type::Int, |this, send| {
            this.spread(block, |this| {
                let operator = chain.operator;
                let start = [Atom::Scalar(operator.identity(&Type::Int)), false.into(), 0.into()];
                let (reached, carried) = this.follow(chain.id, &[block.index.into()], &start, &mut chain);
                let values = this.branch(carried[1], |this, is_pending| {
                    let rest = is_pending.then(|| this.cell(table, reached[0], Route::General));
                    vec![rest.map_or(carried[0], |rest| this.builder.compute(operator, &[carried[0], rest]))]
                });
                this.builder.push(Vec::new(), Op::Put { table, index: vec![block.index.into()], values });
                send(this, Item::Value(vec![carried[2]]));
            });
        });
        let builder = &mut self.builder;
        let elements = builder.compute(Prim::Add, &[span, SLACK.into()]);
        let allowed = builder.compute(Prim::Multiply, &[elements, CALLS.into()]);
        let is_cheap = builder.compare(calls[0], Comparison::LessEqual, allowed);
        builder.check(is_cheap, Failure::Replay(Replay::Demand(system)));
        vec![builder.compare(end, Comparison::Less, last), builder.compute(Prim::Add, &[end, 1.into()])]
    }

    fn cell(&mut self, table: Reg, index: Atom, route: Route) -> Atom {
        self.builder.leaf(Op::Get { table, index: vec![index], route }, Type::Int).into()
    }

    /// Whether `low <= value`, and `value` compares with `high` in this way.
    pub(crate) fn is_between(&mut self, low: Atom, value: Atom, comparison: Comparison, high: Atom) -> Atom {
        let above = self.builder.compare(low, Comparison::LessEqual, value);
        let below = self.builder.compare(value, comparison, high);
        self.builder.compute(Prim::And, &[above, below])
    }
}
