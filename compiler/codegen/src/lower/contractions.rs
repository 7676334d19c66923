//! Contractions: a space of rows and columns in which each cell reduces something of its row with something of its
//! column, over a common index. The matrix product is one, with any pair of operators.
//!
//! The reduction's steps are sorted by what they depend on. Those of the row alone fill one panel, and those of the
//! column alone another. The rest, the *kernel*, runs on a few rows at once with lanes across the columns, so that each
//! operand it loads serves several sums. Each sum is still one fold from the left.

mod panels;

use crystal_core::Prim;
use crystal_machine::{Atom, Axis, Block, Collector, Merge, Op, Reg, Step};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::interior::is_local;

/// A space with fewer rows or columns is not worth panels.
const FEW: i64 = 6;

/// Which of the row and the column a step depends on.
type Sides = [bool; 2];

pub struct Contraction<'a> {
    collect: &'a Step,
    prims: &'a [Prim],
    axis: &'a Axis,
    /// For the row and for the column: the steps before the reduction and those in it, and what the kernel reads.
    sides: [Side<'a>; 2],
    /// The steps that depend on no index at all.
    common: Vec<&'a Step>,
    kernel: Vec<&'a Step>,
    sent: &'a [Atom],
}

#[derive(Default)]
struct Side<'a> {
    before: Vec<&'a Step>,
    steps: Vec<&'a Step>,
    operands: Vec<Reg>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn contraction(&self, space: &'a [Axis], body: &'a Block) -> Option<Contraction<'a>> {
        let [rows, columns] = space else { return None };
        let at = body.steps.iter().position(|step| !is_local(step))?;
        let collect = &body.steps[at];
        let Op::Collect { collector: Collector::Merge { merge: Merge::Leafwise(prims), .. }, body: reduction, port } =
            &collect.op
        else {
            return None;
        };
        let (Step { op: Op::Forall { axis, body: term }, .. }, leading) = reduction.steps.split_last()? else {
            return None;
        };
        let (Step { op: Op::Send { values: sent, port: to }, .. }, steps) = term.steps.split_last()? else {
            return None;
        };
        let is_short =
            |axis: &Axis| self.range(axis.index.into()).high.saturating_sub(self.range(axis.index.into()).low) < FEW;
        let is_flat = self.row(&body.results).is_flat() && self.ports_of([body]).is_empty();
        if self.options.traced
            || to != port
            || !is_flat
            || prims.is_empty()
            || [rows, columns].into_iter().any(is_short)
        {
            return None;
        }

        let mut found = Contraction {
            collect,
            prims,
            axis,
            sides: Default::default(),
            common: Vec::new(),
            kernel: Vec::new(),
            sent,
        };
        let mut depends = FxHashMap::from_iter([
            (rows.index, [true, false]),
            (columns.index, [false, true]),
            (axis.index, [false; 2]),
        ]);
        let before = body.steps[..at].iter().chain(leading).map(|step| (step, false));
        for (step, is_inside) in before.chain(steps.iter().map(|step| (step, true))) {
            let mut is_pure = true;
            step.walk(&mut |step| is_pure &= is_local(step) && !matches!(step.op, Op::Send { .. } | Op::Put { .. }));
            let read = self.visible(step).into_iter().filter_map(|reg| depends.get(&reg).copied());
            let sides: Option<Sides> =
                read.reduce(|a, b| [a[0] | b[0], a[1] | b[1]]).or(is_inside.then_some([false; 2]));
            depends.extend(sides.into_iter().flat_map(|sides| step.results.iter().map(move |&reg| (reg, sides))));
            match sides {
                _ if !is_pure => return None,
                None => found.common.push(step),
                Some([true, true]) if is_inside && matches!(step.op, Op::Compute { .. } | Op::Select(..)) => {
                    found.kernel.push(step)
                }
                Some([true, true]) => return None,
                Some([of_row, of_column]) => {
                    for (side, _) in found.sides.iter_mut().zip([of_column, of_row]).filter(|(_, is_other)| !is_other) {
                        if is_inside { &mut side.steps } else { &mut side.before }.push(step);
                    }
                }
            }
        }
        let read = found.kernel.iter().flat_map(|step| step.op.uses()).chain(sent.iter().filter_map(|atom| atom.reg()));
        for reg in read.collect::<Vec<_>>() {
            let Some(&[of_row, of_column]) = depends.get(&reg) else { continue };
            let operands = &mut found.sides[usize::from(of_column)].operands;
            if !(of_row && of_column || operands.contains(&reg)) {
                operands.push(reg);
            }
        }
        let has_fixed_ends =
            [axis.low, axis.high].iter().all(|end| end.value.reg().is_none_or(|reg| !depends.contains_key(&reg)));
        let is_scalar = |&reg: &Reg| self.program.ty(reg.into()).is_scalar();
        let packs = |side: &Side| !side.operands.is_empty() && side.operands.iter().all(is_scalar);
        (has_fixed_ends && found.sides.iter().all(packs)).then_some(found)
    }
}
