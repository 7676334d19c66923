//! Reductions become merges, and the grouping of each float merge is fixed here, before any schedule is chosen.

use crystal_core::{Expr, ExprKind, Fold, FoldKind, Generator, Prim, Scalar};
use crystal_machine::{Atom, Block, Collective, Collector, Grouping, Merge, Op, Reg};
use crystal_value::Type;

use crate::builtins::concatenated;
use crate::expressions::sequence;
use crate::generators::{Consumer, Item};
use crate::scope::Entry;
use crate::{Leaves, Translator};

/// The length of the runs that threads fold separately, where an index is one element and where it is a whole row.
const RUN_OF_ELEMENTS: u32 = 4096;
const RUN_OF_ROWS: u32 = 8;

/// The operator that a merge function applies to each pair of leaves, if that is all it does.
fn leafwise(left: &[Reg], right: &[Reg], body: &Block) -> Option<Vec<Prim>> {
    use Prim::*;
    let operator = |((&a, &b), result): ((&Reg, &Reg), &Atom)| {
        let step = body.steps.iter().find(|step| step.results.first().copied() == result.reg())?;
        let Op::Compute { prim: prim @ (Add | Multiply | Min | Max | And | Or | Xor), args, .. } = &step.op else {
            return None;
        };
        (args[..] == [a.into(), b.into()] || args[..] == [b.into(), a.into()]).then_some(*prim)
    };
    let prims: Option<Vec<_>> = left.iter().zip(right).zip(&body.results).map(operator).collect();
    prims.filter(|prims| prims.len() == body.steps.len())
}

/// The operator of a fold of scalars for which every grouping gives the same value.
pub fn exact_operator(fold: &Fold) -> Option<Prim> {
    let ExprKind::Prim(prim, operands) = &fold.body.kind else { return None };
    let [Expr { kind: ExprKind::Var(left), .. }, Expr { kind: ExprKind::Var(right), .. }] = operands[..] else {
        return None;
    };
    let is_exact = match prim {
        Prim::Min | Prim::Max | Prim::And | Prim::Or | Prim::Xor => true,
        Prim::Add => fold.body.ty == Type::Int,
        _ => false,
    };
    (is_exact && (left, right) == (fold.left, fold.right)).then_some(*prim)
}

/// Whether every grouping of a merge gives the same bits.
pub fn is_exact(merge: &Merge, ty: &Type) -> bool {
    fn has_float(ty: &Type) -> bool {
        ty.leaves().iter().any(|leaf| *leaf == Type::Float || leaf.element().is_some_and(has_float))
    }
    match merge {
        Merge::Leafwise(prims) => prims
            .iter()
            .zip(ty.leaves())
            .all(|(prim, leaf)| leaf != Type::Float || matches!(prim, Prim::Min | Prim::Max)),
        Merge::Function { associative, .. } => *associative && !has_float(ty),
    }
}

/// Whether a leafwise merge of nothing gives this value by itself.
pub fn is_identity(prims: &[Prim], value: &Expr) -> bool {
    let (&[prim], &ExprKind::Scalar(value)) = (prims, &value.kind) else { return false };
    match (prim, value) {
        (Prim::Add, Scalar::Int(0)) | (Prim::Multiply, Scalar::Int(1)) => true,
        (Prim::And, Scalar::Bool(true)) | (Prim::Or, Scalar::Bool(false)) => true,
        (Prim::Min, _) => value == Scalar::float(f64::INFINITY),
        (Prim::Max, _) => value == Scalar::float(f64::NEG_INFINITY),
        _ => false,
    }
}

impl<'a> Translator<'a> {
    pub(crate) fn merge(&mut self, fold: &'a Fold) -> Merge {
        // A traced merge function would not be recognised, and its sums would not be exact.
        let traced = std::mem::replace(&mut self.options.traced, false);
        let plain = self.summary.is_self_contained(&fold.body).then(|| self.merge_function(fold));
        self.options.traced = traced;
        if let Some(Merge::Function { left, right, body, .. }) = &plain
            && let Some(prims) = leafwise(left, right, body)
        {
            return Merge::Leafwise(prims);
        }
        plain.filter(|_| !traced).unwrap_or_else(|| self.merge_function(fold))
    }

    /// A scan regroups whatever is leafwise.
    pub(crate) fn scan_merge(&mut self, fold: &'a Fold) -> Merge {
        match self.merge(fold) {
            merge @ Merge::Leafwise(_) if fold.kind == FoldKind::Ordered && !is_exact(&merge, &fold.body.ty) => {
                self.merge_function(fold)
            }
            merge => merge,
        }
    }

    fn merge_function(&mut self, fold: &'a Fold) -> Merge {
        let (mut left, mut right) = (Vec::new(), Vec::new());
        let body = self.block(Entry::Loop, |this| {
            (left, right) = (this.bind_parameters(&[fold.left]), this.bind_parameters(&[fold.right]));
            this.certain_as(&fold.body, &this.core[fold.left].ty)
        });
        Merge::Function { left, right, body, associative: fold.kind != FoldKind::Ordered }
    }

    pub(crate) fn reduce(&mut self, fold: &'a Fold, operand: &'a Expr, empty: &'a Expr, whole: &Expr) -> Leaves {
        let ty = &whole.ty;
        if let FoldKind::Concat | FoldKind::Union = fold.kind {
            return vec![self.join(fold.kind, ty, |this, consume| this.stream(operand, consume))];
        }
        let merge = self.merge(fold);
        let total = matches!(&merge, Merge::Leafwise(prims) if is_identity(prims, empty));
        let (any, merged) = if self.unrolls(whole) {
            self.unrolled_fold(fold, &merge, operand)
        } else {
            let grouping = self.grouping(fold, &merge, operand);
            self.collect(merge, grouping, &self.core[fold.left].ty, |this, send| this.stream(operand, send))
        };
        let any = if total { true.into() } else { any };
        self.branch(any, |this, any| match any {
            true if this.core[fold.left].ty == *ty => merged.clone(),
            true => this.unreachable(ty),
            false => this.certain_as(empty, ty),
        })
    }

    /// `\::` and `\union` pack the elements of their operands, which takes linear time where a fold would not.
    pub(crate) fn join(
        &mut self,
        kind: FoldKind,
        ty: &Type,
        produce: impl FnOnce(&mut Self, Consumer<'_, 'a>),
    ) -> Atom {
        let tuple = Type::tuple(ty.element().cloned().unwrap_or(Type::Never));
        let all = self.pack(&tuple, |this, send| {
            produce(this, &mut |this, item| match item {
                Item::Expr(part) => this.stream(part, send),
                Item::Value(part) if part.is_empty() => {}
                Item::Value(part) => this.stream_value(sequence(&part), send),
            });
        });
        match kind {
            FoldKind::Union => self.builder.leaf(Op::Collective(Collective::ToSet, vec![all]), ty.clone()).into(),
            _ => all,
        }
    }

    fn grouping(&self, fold: &Fold, merge: &Merge, operand: &'a Expr) -> Grouping {
        if is_exact(merge, &self.core[fold.left].ty) {
            return Grouping::Free;
        }
        // On the processors of a space, lanes and threads go across the processors instead.
        if fold.kind == FoldKind::Ordered || self.scopes.in_space() {
            return Grouping::Left;
        }
        let walked = |generator: &&Generator| matches!(generator, Generator::Range { .. } | Generator::Each(..));
        match concatenated(self.producer(operand))[..] {
            [Expr { kind: ExprKind::Comprehension(generators, _), .. }] => {
                match generators.iter().filter(walked).count() {
                    1 => Grouping::Runs(RUN_OF_ELEMENTS),
                    _ => Grouping::Runs(RUN_OF_ROWS),
                }
            }
            [Expr { kind: ExprKind::Tuple(_), .. }] | [_, _, ..] => Grouping::Left,
            _ => Grouping::Runs(RUN_OF_ELEMENTS),
        }
    }

    /// Whether `produce` hands anything to its consumer, and the merge of all that it does.
    pub(crate) fn collect(
        &mut self,
        merge: Merge,
        grouping: Grouping,
        ty: &Type,
        produce: impl FnOnce(&mut Self, Consumer<'_, 'a>),
    ) -> (Atom, Leaves) {
        let (port, body) = self.sending(ty, produce);
        let op = Op::Collect { port, collector: Collector::Merge { merge, grouping }, body };
        let mut results = self.builder.value(op, &Type::record([Type::Bool, ty.clone()]));
        (results.remove(0), results)
    }

    /// The least and the greatest of an int for each element of a tuple. For no elements they are in the wrong order.
    pub(crate) fn bounds(&mut self, source: Reg, measure: impl Fn(&mut Self, Leaves) -> Atom) -> (Atom, Atom) {
        let (merge, ty) = (Merge::Leafwise(vec![Prim::Min, Prim::Max]), Type::record([Type::Int, Type::Int]));
        let (_, bounds) = self.collect(merge, Grouping::Free, &ty, |this, send| {
            this.stream_value(source, &mut |this, element| {
                let element = this.item(element, &Type::Never);
                let value = measure(this, element);
                send(this, Item::Value(vec![value; 2]));
            });
        });
        (bounds[0], bounds[1])
    }

    /// The size of a filtered comprehension is a sum (the report's section 5.1, step 3d).
    pub(crate) fn count(&mut self, source: &'a Expr) -> Atom {
        let element = source.ty.element().unwrap_or(&Type::Never);
        let (_, total) = self.collect(Merge::Leafwise(vec![Prim::Add]), Grouping::Free, &Type::Int, |this, send| {
            this.stream(source, &mut |this, item| {
                this.item(item, element);
                send(this, Item::Value(vec![1.into()]));
            });
        });
        total[0]
    }
}
