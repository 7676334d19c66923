//! What the processors of a systolic array fetch by their row alone, or by their column alone, is *staged* first:
//! copied in the order in which a diagonal meets it, and in cells no wider than the diagonal's own.

use crystal_loops::{Address, Cell, Order, Value};
use crystal_machine::{Interval, Op, Reg, Step, Wavefront};
use crystal_value::Type;

use super::SHORT;

use crate::lower::Lowerer;
use crate::lower::axes::Extent;
use crate::words::cells;

/// A `Fetch` at a constant offset from one index of the wavefront.
#[derive(Clone, Copy)]
pub struct Staged {
    pub result: Reg,
    pub cell: Cell,

    pub by_column: bool,
    pub source: Reg,
    offset: i64,
}

impl Lowerer<'_> {
    pub(super) fn staged(&self, wavefront: &Wavefront, visible: &[Reg], is_short: bool) -> Vec<Staged> {
        let stage = |step: &Step| {
            let (&Op::Fetch { source, index, .. }, &[result]) = (&step.op, &step.results[..]) else { return None };
            let (axis, offset) = self.facts.as_offset(index)?;
            let cell = match self.program.ty(result.into()) {
                Type::Char | Type::Int if is_short => SHORT,
                leaf @ (Type::Char | Type::Int | Type::Float) => cells(&leaf)[0],
                _ => return None,
            };
            let by_column = axis == wavefront.columns.index;
            let fits = visible.contains(&source) && (by_column || axis == wavefront.rows.index);
            fits.then_some(Staged { result, cell, by_column, source, offset })
        };
        let mut all = Vec::new();
        wavefront.body.walk(&mut |step| all.extend(stage(step)));
        all
    }

    /// Copies the element for each position to its place. Where the index is outside the tuple, no processor fetches.
    pub(super) fn stage(
        &mut self,
        Staged { result, cell, source, offset, .. }: Staged,
        extent: &Extent,
        place: impl FnOnce(Value) -> Address,
    ) {
        let (code, tuple, element) = (self.code, self.words(source), self.row(&[result]));
        let range = if self.program.ty(result.into()) == Type::Char {
            Interval { low: 0, high: char::MAX as i64 }
        } else {
            Interval::ANY
        };
        code.each((0, extent.count), Order::Sequential, |position| {
            let index = code.add(extent.index(code, position), offset);
            code.when(code.and(code.le(0, index), code.lt(index, tuple[1])), || {
                let word = element.load(code, element.item(tuple[0], index))[0];
                if cell == SHORT {
                    self.require_short(word, range);
                }
                code.store(place(position), cell, word);
            });
        });
    }
}
