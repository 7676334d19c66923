//! Comprehensions with one element for each index, nested as far as they form a rectangle, become one `Map`.

use crystal_core::{Builtin, Comparison, Expr, ExprKind, Generator, Var};
use crystal_machine::{Atom, Axis, Op};
use crystal_value::Type;

use crate::Translator;
use crate::expressions::sequence;
use crate::generators::{Walk, as_slice};
use crate::scope::Entry;
use crate::summary::reads_any;

/// The ends or the source of a generator.
fn operands(generator: &Generator) -> Vec<&Expr> {
    let mut operands = Vec::new();
    generator.for_each_expr(|operand| operands.push(operand));
    operands
}

/// The variable `x` of a reduction over `… < ||x||`.
fn reduced_along(element: &Expr) -> Option<Var> {
    let ExprKind::Reduce(_, operand, _) = &element.kind else { return None };
    let ExprKind::Comprehension(generators, _) = &operand.kind else { return None };
    let [Generator::Range { high: Some(high), .. }] = &generators[..] else { return None };
    let ExprKind::Builtin(Builtin::Size, operands) = &high.value.kind else { return None };
    if let ExprKind::Var(var) = operands[0].kind { Some(var) } else { None }
}

impl<'a> Translator<'a> {
    /// Gathers comprehensions that nest as a rectangle into one space, whose result is one flat block.
    pub(crate) fn map(&mut self, mut walks: Vec<Walk>, lets: &'a [Generator], element: &'a Expr, ty: &Type) -> Atom {
        let vars: Vec<_> = walks.iter().map(|walk| walk.var).collect();
        if lets.is_empty()
            && let ExprKind::Comprehension(generators, inner) = &element.kind
            && let [next @ (Generator::Range { .. } | Generator::Each(..))] = &generators[..]
            && operands(next).iter().all(|operand| !reads_any(self.core, operand, &vars))
            && as_slice(self.core, generators, inner).is_none()
        {
            // The inner ends may be undefined where there is no row to need them.
            let occupied = self.is_occupied(walks[walks.len() - 1].axis);
            let certain = operands(next).iter().all(|operand| self.is_total(operand));
            return self.branch(if certain { true.into() } else { occupied }, |this, holds| {
                if holds {
                    let mut walks: Vec<_> = walks.iter().map(|walk| this.copy_walk(walk)).collect();
                    walks.push(this.walk(next));
                    return vec![this.map(walks, &[], inner, ty)];
                }
                walks.pop();
                if walks.is_empty() {
                    return vec![this.empty(ty)];
                }
                let row = (0..walks.len()).fold(ty, |ty, _| ty.element().unwrap_or(ty));
                let body = this.block(Entry::Processor, |this| vec![this.empty(row)]);
                let space = walks.iter().map(|walk| walk.axis).collect();
                vec![this.builder.leaf(Op::Map { space, body }, ty.clone()).into()]
            })[0];
        }
        let cell = (0..walks.len()).fold(ty, |ty, _| ty.element().unwrap_or(ty));
        let fill = |this: &mut Self, walks: &[Walk], width: Option<(Var, Atom)>| {
            let body = this.walking(Entry::Processor, walks, |this| {
                width.iter().for_each(|&(row, width)| this.know_size(sequence(this.scopes.value(row)), width));
                this.naming(lets, |this, _| this.certain_as(element, cell))
            });
            this.builder.value(Op::Map { space: walks.iter().map(|walk| walk.axis).collect(), body }, ty)
        };
        // A grid of reductions along rows is a contraction if the rows are equally long.
        let along = reduced_along(element).filter(|_| walks.len() == 2 && !self.options.traced);
        let Some(&Walk { var, source: Some(rows), .. }) = walks.iter().find(|walk| Some(walk.var) == along) else {
            return fill(self, &walks, None)[0];
        };
        let (width, widest) = self.bounds(rows, |this, row| this.builder.size(sequence(&row)));
        let is_even = self.builder.compare(width, Comparison::Equal, widest);
        self.branch(is_even, |this, is_even| {
            let walks: Vec<_> = walks.iter().map(|walk| this.copy_walk(walk)).collect();
            fill(this, &walks, is_even.then_some((var, width)))
        })[0]
    }

    fn copy_walk(&mut self, walk: &Walk) -> Walk {
        let Axis { index, low, high, down } = walk.axis;
        Walk { axis: self.builder.axis(self.builder.program[index].name.clone(), low, high, down), ..*walk }
    }
}
