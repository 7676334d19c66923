//! Parallel prefix, in the two passes of the report's section 3: the total of each chunk, and then each chunk again
//! from the total of those before it.
//!
//! A scan whose bits would depend on the grouping runs from the left on one thread.

use crystal_core::Prim;
use crystal_loops::{Order, Value};
use crystal_machine::{Merge, Reg, Step};
use crystal_value::Type;

use super::Lowerer;
use super::axes::Positions;
use super::tasks::Manner;
use crate::builder::at;
use crate::words::Row;

fn regroups(merge: &Merge, row: &Row) -> bool {
    let leaves = row.ty.leaves();
    match merge {
        Merge::Leafwise(prims) => {
            prims.iter().zip(leaves).all(|(prim, leaf)| leaf != Type::Float || matches!(prim, Prim::Min | Prim::Max))
        }
        Merge::Function { associative, .. } => *associative && row.is_flat() && !leaves.contains(&Type::Float),
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn scan(&mut self, step: &'a Step, source: Reg, merge: &'a Merge) -> Vec<Value> {
        let (code, row) = (self.code, Row::element(&self.program.ty(source.into())));
        let &[elements, length] = &self.words(source)[..] else { unreachable!("only a tuple is scanned") };
        let prefixes = self.allocate(length, row.size);
        code.when(code.lt(0, length), || {
            // The first element is its own prefix, and the rest are counted from the second.
            let first = row.load(code, at(elements, 0));
            row.store(code, at(prefixes, 0), &first);
            let [from, to] = [elements, prefixes].map(|base| code.add(base, row.size));
            let count = code.sub(length, 1);
            let division = (regroups(merge, &row) && self.may_fork(step, &[])).then(|| {
                let work = step.op.blocks().first().map_or(code.value(1.0), |body| self.work(body, &[]));
                self.divide(count, work, &[], Manner::Independent)
            });
            let Some(division) = division.flatten() else {
                self.accumulate(merge, &row, &first, (code.value(0), count), from, Some(to));
                return;
            };
            self.temporarily(|this| {
                let (chunks, regs) = (division.chunks(code), this.merge_captures(merge));
                let carried = this.allocate(code.add(chunks, 1), row.size);
                let totals = code.add(carried, row.size);
                let mut all_but_last = division;
                all_but_last.count = code.mul(code.max(code.sub(chunks, 1), 0), division.size);
                this.fork(regs.clone(), &[], all_but_last, &[from, totals], Manner::Independent, |this, chunk| {
                    let ((start, end), from) = (chunk.positions, chunk.words[0]);
                    let first = row.load(code, row.item(from, start));
                    let total = this.accumulate(merge, &row, &first, (code.add(start, 1), end), from, None);
                    row.store(code, row.item(chunk.words[1], chunk.number), &total);
                });
                row.store(code, at(carried, 0), &first);
                this.accumulate(merge, &row, &first, (code.value(0), code.sub(chunks, 1)), totals, Some(totals));
                this.fork(regs, &[], division, &[from, to, carried], Manner::Independent, |this, chunk| {
                    let before = row.load(code, row.item(chunk.words[2], chunk.number));
                    this.accumulate(merge, &row, &before, chunk.positions, chunk.words[0], Some(chunk.words[1]));
                });
            });
        });
        vec![prefixes, length]
    }

    /// Folds some rows of an array from the left, and stores each partial result at the same position of `to`.
    fn accumulate(
        &mut self,
        merge: &'a Merge,
        row: &Row,
        initial: &[Value],
        positions: Positions,
        from: Value,
        to: Option<Value>,
    ) -> Vec<Value> {
        let code = self.code;
        self.carrying(positions, initial, &[], Order::Sequential, |this, position, before| {
            let merged = this.merge(merge, &row.ty, &before, &row.load(code, row.item(from, position)));
            to.into_iter().for_each(|to| row.store(code, row.item(to, position), &merged));
            merged
        })
    }
}
