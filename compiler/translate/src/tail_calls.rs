//! Recursion whose every self-call is the last thing done becomes unbounded iteration.
//!
//! An inferred equation of several indices, such as `gcd(a, b)` or a loop with an accumulator, also gives up its table:
//! its calls are unlikely to meet. It watches for a cycle by Brent's method, and is then replayed with the table.

use crystal_core::{self as core, Comparison, DefId, DefKind, Expr, ExprKind, Prim};
use crystal_machine::{Atom, Failure, Op, Reg, Replay};
use crystal_value::Type;

use crate::scope::Entry;
use crate::{Leaves, Translator};

fn tail_calls(expr: &Expr, def: DefId) -> u32 {
    match &expr.kind {
        ExprKind::Call(callee, _) => u32::from(*callee == def),
        ExprKind::If(_, then, otherwise) => tail_calls(then, def) + tail_calls(otherwise, def),
        ExprKind::Let(_, _, body) => tail_calls(body, def),
        _ => 0,
    }
}

impl<'a> Translator<'a> {
    pub(crate) fn is_loop(&self, id: DefId) -> bool {
        let def = &self.core[id];
        match &def.kind {
            DefKind::Equation(core::Equation { system, domain: None, .. }) => {
                let indices: Vec<_> = def.params.iter().flat_map(|&param| self.core[param].ty.leaves()).collect();
                !(self.options.on_demand)(*system)
                    && indices.len() > 1
                    && indices.iter().all(|index| index.element().is_none())
                    && self.core[*system].equations.len() == 1
                    && tail_calls(&def.body, id) > 0
                    && tail_calls(&def.body, id) == self.summary.returning_calls(id)
            }
            DefKind::Function { recursive: true } => tail_calls(&def.body, id) > 0,
            _ => false,
        }
    }

    /// The state of the iteration is the parameters, the result, and for an equation the watch for cycles.
    pub(crate) fn tail_loop(&mut self, id: DefId, arguments: &[Reg]) -> Leaves {
        let def = &self.core[id];
        let arguments: Leaves = arguments.iter().map(|&reg| reg.into()).collect();
        let blank: Leaves = def.body.ty.leaves().iter().map(|leaf| self.builder.blank(leaf)).collect();
        let system = if let DefKind::Equation(equation) = &def.kind { Some(equation.system) } else { None };
        let watch = if system.is_some() { [&[1.into()], &arguments[..]].concat() } else { Vec::new() };
        let initial = [&arguments[..], &blank, &watch].concat();
        let types: Vec<_> = initial.iter().map(|&atom| self.builder.program.ty(atom)).collect();
        let result = arguments.len()..arguments.len() + blank.len();
        let mut state = Vec::new();
        let body = self.block(Entry::Loop, |this| {
            state = this.bind_parameters(&def.params);
            state.extend(this.builder.value_regs(types[result.start..].iter().cloned()));
            let current: Leaves = state.iter().map(|&reg| reg.into()).collect();
            let mut next = this.tail(&def.body, id, &current[..result.start], &blank);
            if let Some(system) = system {
                let watch = this.watch(next[0], &next[1..=result.start], &current[result.end..], system);
                next.extend(watch);
            }
            next
        });
        let last = self.builder.value(Op::Iterate { axis: None, state, initial, body }, &Type::record(types));
        last[result].to_vec()
    }

    /// Whether to go on, then the next parameters, then the result.
    fn tail(&mut self, expr: &'a Expr, id: DefId, params: &[Atom], blank: &[Atom]) -> Leaves {
        self.scopes.expect(expr);
        let next = match &expr.kind {
            ExprKind::Call(callee, args) if *callee == id => {
                self.operands(args).map(|args| [&[true.into()], &args.concat()[..], blank].concat())
            }
            ExprKind::If(condition, then, otherwise) => self.operand(condition).map(|condition| {
                self.branch(condition[0], |this, holds| {
                    this.tail(if holds { then } else { otherwise }, id, params, blank)
                })
            }),
            ExprKind::Let(var, value, body) => self.operand(value).map(|value| {
                self.scopes.bind(*var, value);
                self.tail(body, id, params, blank)
            }),
            _ => Some([&[false.into()], params, &self.certain_as(expr, &self.core[id].body.ty)].concat()),
        };
        next.unwrap_or_else(|| [&[false.into()], params, blank].concat())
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
