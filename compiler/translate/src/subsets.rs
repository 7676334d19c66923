//! Guesses a domain for an inferred equation over a subset, held as bits, and one of its members.
//!
//! ```text
//! C(S, j) = … \min [C(S - 2^j, k) + d[k, j] | 0 <= k < n : bitand(S - 2^j, 2^k) != 0]
//! ```
//!
//! An equation that takes `j` out of `S`, and picks the next `j` by testing its bit, is meant only for members. A sweep
//! of its box would compute nonsense for the others, and fail. So those elements are left blank, and each read checks
//! that it asks for a member; if one does not, the system is replayed on demand.

use crystal_core::{Comparison, DefId, DefKind, Equation, Expr, ExprKind, Generator, Prim, Scalar, SystemId, Var};
use crystal_machine::{Atom, Failure, Replay};
use crystal_value::Type;

use crate::Translator;
use crate::few::offset;
use crate::tail_calls::arguments;

fn find<'e, T>(expr: &'e Expr, test: &impl Fn(&'e Expr) -> Option<T>) -> Option<T> {
    let mut found = test(expr);
    expr.for_each_child(|child| found = found.take().or_else(|| find(child, test)));
    found
}

impl<'a> Translator<'a> {
    /// The variable `j` of `2^j` or `2^(j + c)`.
    fn bit_of(&self, expr: &Expr) -> Option<Var> {
        let ExprKind::Prim(Prim::Power, operands) = &expr.kind else { return None };
        matches!(operands[0].kind, ExprKind::Scalar(Scalar::Int(2))).then(|| offset(self.core, &operands[1])?.0)?
    }

    /// The subset and the bit of its member, in terms of the parameters.
    pub(crate) fn subset_and_member(&self, id: DefId) -> Option<&'a [Expr]> {
        let core = self.core;
        let def = &core[id];
        let DefKind::Equation(Equation { system, domain: None, .. }) = def.kind else { return None };
        if def.params.len() < 2 || self.options.traced || (self.options.on_demand)(system) {
            return None;
        }
        let position = |var: Var| def.params.iter().position(|&param| param == var);
        let removal = |expr: &'a Expr| {
            let ExprKind::Prim(Prim::Subtract | Prim::Xor, operands) = &expr.kind else { return None };
            let ExprKind::Var(subset) = operands[0].kind else { return None };
            position(subset).and(Some((&operands[..], position(self.bit_of(&operands[1])?)?)))
        };
        let named = |expr: &'a Expr| match expr.kind {
            ExprKind::Call(name, _) if matches!(core[name].kind, DefKind::Constant) => removal(&core[name].body),
            _ => removal(expr),
        };
        let (operands, member) = find(&def.body, &named)?;
        let picks_by_bit = |expr: &'a Expr| {
            let ExprKind::Comprehension(generators, element) = &expr.kind else { return None };
            let Some(Generator::Filter(filter)) = generators.last() else { return None };
            let ExprKind::Var(next) = find(element, &|call| arguments(call, id))?[member].kind else { return None };
            find(filter, &|bit| (self.bit_of(bit) == Some(next)).then_some(operands))
        };
        find(&def.body, &picks_by_bit)
    }

    /// That the subset is not empty is checked apart, as the mapping can use it to bound the domain.
    pub(crate) fn assume_member(&mut self, operands: &'a [Expr], system: SystemId) {
        let subset = self.scalar(&operands[0], Type::Int);
        for holds in [self.builder.compare(0.into(), Comparison::Less, subset), self.is_member(operands)] {
            self.builder.check(holds, Failure::Replay(Replay::Demand(system)));
        }
    }

    /// Whether the parameters, which are bound, are a subset and a member of it.
    pub(crate) fn is_member(&mut self, operands: &'a [Expr]) -> Atom {
        let [subset, bit] = [0, 1].map(|side| self.scalar(&operands[side], Type::Int));
        let shared = self.builder.compute(Prim::And, &[subset, bit]);
        self.builder.compare(shared, Comparison::NotEqual, 0.into())
    }
}
