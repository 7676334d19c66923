//! Operations on tuples, sets and records.

use crystal_core::{Builtin, Cause, Comparison, Expr, ExprKind, Generator, Prim};
use crystal_machine::{Atom, Collective, Op, Reg};
use crystal_value::Type;

use crate::expressions::sequence;
use crate::few::is_written_member;
use crate::set_sizes::set_operation;
use crate::{Leaves, Translator};

/// The operands of a chain of `::`.
pub fn concatenated(expr: &Expr) -> Vec<&Expr> {
    let (mut parts, mut pending) = (Vec::new(), vec![expr]);
    while let Some(part) = pending.pop() {
        match &part.kind {
            ExprKind::Builtin(Builtin::Concat, operands) => pending.extend(operands.iter().rev()),
            _ => parts.push(part),
        }
    }
    parts
}

fn is_filtered(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Comprehension(generators, _)
        if generators.iter().any(|generator| matches!(generator, Generator::Filter(_))))
}

impl<'a> Translator<'a> {
    pub(crate) fn builtin(&mut self, builtin: Builtin, args: &'a [Expr], whole: &'a Expr) -> Option<Leaves> {
        let ty = &whole.ty;
        match builtin {
            Builtin::Concat => return self.concat(whole),
            Builtin::Size if is_filtered(self.producer(&args[0])) => return Some(vec![self.count(&args[0])]),
            Builtin::Size if let Some((operator, sets)) = set_operation(&args[0]) => {
                return Some(vec![self.size_of_sets(operator, sets)?]);
            }
            Builtin::Member if is_written_member(self.core, args) => return self.written_member(&args[0], &args[1]),
            Builtin::ToSet if let Some(set) = self.literal(whole) => return Some(set),
            _ => {}
        }
        let values = self.operands(args)?;
        let collective = match builtin {
            Builtin::Size => return Some(vec![self.size(sequence(&values[0]))]),
            Builtin::Index => {
                let (tuple, index) = (sequence(&values[0]), values[1][0]);
                self.check_index(tuple, index);
                return Some(self.element_in_bucket(&args[0], index).unwrap_or_else(|| self.fetch(tuple, index)));
            }
            Builtin::Compare(comparison) => return Some(vec![self.compare(comparison, &values[0], &values[1])]),
            Builtin::Order => return Some(vec![self.order(&values[0], &values[1])]),
            Builtin::Member => {
                let operands = [&values[1][..], &values[0]].concat();
                return Some(self.builder.value(Op::Collective(Collective::Member, operands), ty));
            }
            Builtin::Update => {
                self.check_index(sequence(&values[0]), values[1][0]);
                Collective::Update
            }
            Builtin::Concat => Collective::Concat,
            Builtin::Union => Collective::Union,
            Builtin::Intersect => Collective::Intersect,
            Builtin::Minus => Collective::Minus,
            Builtin::ToSet => Collective::ToSet,
            Builtin::Sorted => Collective::Sorted,
        };
        Some(self.builder.value(Op::Collective(collective, values.concat()), ty))
    }

    /// A filtered part has to be packed in any case, so the other parts are packed with it.
    fn concat(&mut self, whole: &'a Expr) -> Option<Leaves> {
        let parts = concatenated(whole);
        let written_out = |part: &Expr| matches!(part.kind, ExprKind::Tuple(_));
        if parts.iter().any(|part| is_filtered(part)) && parts.iter().all(|part| is_filtered(part) || written_out(part))
        {
            return Some(vec![self.pack(&whole.ty, |this, send| this.stream(whole, send))]);
        }
        let parts: Option<Vec<_>> = parts.into_iter().map(|part| self.operand(part)).collect();
        Some(self.builder.value(Op::Collective(Collective::Concat, parts?.concat()), &whole.ty))
    }

    pub(crate) fn check_index(&mut self, tuple: Reg, index: Atom) {
        let size = self.size(tuple);
        self.builder.check_below(index, size, Cause::IndexOutside);
    }

    fn compare_leaves(&mut self, a: Atom, comparison: Comparison, b: Atom) -> Atom {
        match self.builder.program.ty(a).element() {
            Some(_) => {
                self.builder.leaf(Op::Collective(Collective::Compare(comparison), vec![a, b]), Type::Bool).into()
            }
            None => self.builder.compare(a, comparison, b),
        }
    }

    /// The first pair of leaves that are not equal decides.
    pub(crate) fn compare(&mut self, comparison: Comparison, a: &[Atom], b: &[Atom]) -> Atom {
        use Comparison::*;
        let mut pairs = a.iter().zip(b).rev();
        let Some((&a, &b)) = pairs.next() else { return matches!(comparison, Equal | LessEqual | GreaterEqual).into() };
        let mut outcome = self.compare_leaves(a, comparison, b);
        for (&a, &b) in pairs {
            let equal = self.compare_leaves(a, Equal, b);
            let decided = match comparison {
                Equal => false.into(),
                NotEqual => true.into(),
                _ => self.compare_leaves(a, comparison, b),
            };
            outcome = self.builder.select(equal, outcome, decided);
        }
        outcome
    }

    fn order(&mut self, a: &[Atom], b: &[Atom]) -> Atom {
        let mut outcome = 0.into();
        for (&a, &b) in a.iter().zip(b).rev() {
            let order = if self.builder.program.ty(a).element().is_some() {
                self.builder.leaf(Op::Collective(Collective::Order, vec![a, b]), Type::Int).into()
            } else {
                let (before, after) = (self.sorts_before(a, b), self.sorts_before(b, a));
                let later = self.builder.select(after, 1.into(), 0.into());
                self.builder.select(before, (-1).into(), later)
            };
            let tied = self.builder.compare(order, Comparison::Equal, 0.into());
            outcome = if outcome == 0.into() { order } else { self.builder.select(tied, outcome, order) };
        }
        outcome
    }

    fn sorts_before(&mut self, a: Atom, b: Atom) -> Atom {
        let builder = &mut self.builder;
        let less = builder.compare(a, Comparison::Less, b);
        if builder.program.ty(a) != Type::Float {
            return less;
        }
        let (number, nan) = (builder.compare(a, Comparison::Equal, a), builder.compare(b, Comparison::NotEqual, b));
        let number_before_nan = builder.compute(Prim::And, &[number, nan]);
        builder.compute(Prim::Or, &[less, number_before_nan])
    }
}
