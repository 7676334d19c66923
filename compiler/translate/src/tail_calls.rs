//! Recursion whose every self-call is the last thing done becomes unbounded iteration.
//!
//! An inferred equation of several indices, such as `gcd(a, b)` or a loop with an accumulator, also gives up its table:
//! its calls are unlikely to meet. It watches for a cycle by Brent's method, and is then replayed with the table.
//!
//! The same loop serves other recursion with one self-call on each path: see `tracebacks` and `chains`.

use crystal_core::{self as core, Comparison, DefId, DefKind, Expr, ExprKind, Prim};
use crystal_machine::{Atom, Failure, Op, Replay};
use crystal_value::Type;

use crate::scope::Entry;
use crate::{Leaves, Translator};

/// What ends each path through the conditionals of a body.
pub fn outcomes(expr: &Expr) -> Vec<&Expr> {
    let (mut found, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match &expr.kind {
            ExprKind::If(_, then, otherwise) => pending.extend([&**otherwise, then]),
            ExprKind::Let(_, _, body) => pending.push(body),
            _ => found.push(expr),
        }
    }
    found
}

/// The arguments, if an expression is a call of this definition.
pub fn arguments(expr: &Expr, def: DefId) -> Option<&[Expr]> {
    match &expr.kind {
        ExprKind::Call(callee, args) if *callee == def => Some(args),
        _ => None,
    }
}

/// What a loop over the calls of a definition carries besides their arguments.
pub trait Carrier<'a> {
    /// Adds the steps of an outcome. Gives the arguments of its self-call, if it has one, and what is carried on.
    fn outcome(&mut self, this: &mut Translator<'a>, expr: &'a Expr, carried: &[Atom]) -> (Option<&'a [Expr]>, Leaves);

    /// Whether to make the next call, if there is one.
    fn goes_on(&mut self, _: &mut Translator<'a>, _arguments: &[Atom]) -> Atom {
        true.into()
    }
}

/// Carries the value of the last call.
struct Tail(DefId);

impl<'a> Carrier<'a> for Tail {
    fn outcome(&mut self, this: &mut Translator<'a>, expr: &'a Expr, _: &[Atom]) -> (Option<&'a [Expr]>, Leaves) {
        let ty = &this.core[self.0].body.ty;
        let args = arguments(expr, self.0);
        (args, if args.is_some() { this.blanks(ty) } else { this.certain_as(expr, ty) })
    }
}

impl<'a> Translator<'a> {
    pub(crate) fn is_loop(&self, id: DefId) -> bool {
        let def = &self.core[id];
        let tail_calls = || outcomes(&def.body).into_iter().filter_map(|outcome| arguments(outcome, id)).count();
        match &def.kind {
            DefKind::Equation(core::Equation { domain: None, .. }) => {
                def.params.iter().map(|&param| self.core[param].ty.leaves().len()).sum::<usize>() > 1
                    && self.is_linear(id, tail_calls())
            }
            DefKind::Function { recursive: true } => tail_calls() > 0,
            _ => false,
        }
    }

    /// Whether a loop may stand for a definition of which this many outcomes each hold a self-call.
    pub(crate) fn is_linear(&self, id: DefId, calls: usize) -> bool {
        let def = &self.core[id];
        let may_lose_table = |system| {
            let mut indices = def.params.iter().flat_map(|&param| self.core[param].ty.leaves());
            !(self.options.on_demand)(system)
                && self.core[system].equations.len() == 1
                && indices.all(|index| index.is_scalar())
        };
        calls > 0 && self.system_of(id).is_none_or(may_lose_table) && calls == self.summary.returning_calls(id) as usize
    }

    pub(crate) fn system_of(&self, id: DefId) -> Option<core::SystemId> {
        if let DefKind::Equation(equation) = &self.core[id].kind { Some(equation.system) } else { None }
    }

    pub(crate) fn blanks(&mut self, ty: &Type) -> Leaves {
        ty.leaves().iter().map(|leaf| self.builder.blank(leaf)).collect()
    }

    pub(crate) fn tail_loop(&mut self, id: DefId, arguments: &[Atom]) -> Leaves {
        let blank = self.blanks(&self.core[id].body.ty);
        self.follow(id, arguments, &blank, &mut Tail(id)).1
    }

    /// Makes one call after another. Gives the last arguments, and what was carried last.
    pub(crate) fn follow(
        &mut self,
        id: DefId,
        arguments: &[Atom],
        carried: &[Atom],
        carrier: &mut dyn Carrier<'a>,
    ) -> (Leaves, Leaves) {
        let (def, system) = (&self.core[id], self.system_of(id));
        let watch = if system.is_some() { [&[1.into()], arguments].concat() } else { Vec::new() };
        let initial = [arguments, carried, &watch].concat();
        let types: Vec<_> = initial.iter().map(|&atom| self.builder.program.ty(atom)).collect();
        let own = arguments.len()..arguments.len() + carried.len();
        let mut state = Vec::new();
        let body = self.block(Entry::Loop, |this| {
            state = this.bind_parameters(&def.params);
            state.extend(this.builder.value_regs(types[own.start..].iter().cloned()));
            let current: Leaves = state.iter().map(|&reg| reg.into()).collect();
            this.check_domain(id);
            let mut next = this.tail(&def.body, &current[..own.start], &current[own.clone()], carrier);
            if let Some(system) = system {
                let watch = this.watch(next[0], &next[1..=own.start], &current[own.end..], system);
                next.extend(watch);
            }
            let goes_on = carrier.goes_on(this, &next[1..=own.start]);
            next[0] = this.builder.compute(Prim::And, &[next[0], goes_on]);
            next
        });
        let last = self.builder.value(Op::Iterate { axis: None, state, initial, body }, &Type::record(types));
        (last[..own.start].to_vec(), last[own].to_vec())
    }

    /// Whether there is another call, then its arguments, then what is carried.
    fn tail(&mut self, expr: &'a Expr, params: &[Atom], carried: &[Atom], carrier: &mut dyn Carrier<'a>) -> Leaves {
        self.scopes.expect(expr);
        let next = match &expr.kind {
            ExprKind::If(condition, then, otherwise) => self.operand(condition).map(|condition| {
                self.branch(condition[0], |this, holds| {
                    this.tail(if holds { then } else { otherwise }, params, carried, carrier)
                })
            }),
            ExprKind::Let(var, value, body) => self.operand(value).map(|value| {
                self.scopes.bind(*var, value);
                self.tail(body, params, carried, carrier)
            }),
            _ => match carrier.outcome(self, expr, carried) {
                (Some(args), carried) => {
                    self.operands(args).map(|args| [vec![true.into()], args.concat(), carried].concat())
                }
                (None, carried) => Some([&[false.into()], params, &carried].concat()),
            },
        };
        next.unwrap_or_else(|| [&[false.into()], params, carried].concat())
    }

    /// Fails if the next indices are those last saved, and saves them after 1, 2, 4, … calls.
    fn watch(&mut self, going_on: Atom, next: &[Atom], watch: &[Atom], system: core::SystemId) -> Leaves {
        let builder = &mut self.builder;
        let (calls, saved) = (watch[0], &watch[1..]);
        let mut fresh = builder.compute(Prim::Not, &[going_on]);
        for (&index, &old) in next.iter().zip(saved) {
            let differs = builder.compare(index, Comparison::NotEqual, old);
            fresh = builder.compute(Prim::Or, &[fresh, differs]);
        }
        builder.check(fresh, Failure::Replay(Replay::Demand(system)));
        let more = builder.compute_total(Prim::Add, &[calls, 1.into()]);
        let shared_bits = builder.compute(Prim::And, &[calls, more]);
        let save = builder.compare(shared_bits, Comparison::Equal, 0.into());
        std::iter::once(more).chain(next.iter().zip(saved).map(|(&new, &old)| builder.select(save, new, old))).collect()
    }
}
