//! An iteration of wavefronts that read only nearby rows, such as Gauss-Seidel's, takes several steps on each trip
//! through memory. Each step follows the one before at a *lag* of a few rows, and each thread has a strip of steps.
//!
//! ```text
//!   rows →   0 0 0 1 1 1 2 2 2      step t       the number of the tile that computes each row
//!            0 0 1 1 1 2 2 2 3      step t + 1
//! ```
//!
//! With a lag as great as the reach of any read, a row is computed after all that it reads, and overwritten after all
//! that read it.

use crystal_loops::Order;
use crystal_machine::{Atom, Axis, Block, Op, Route, Step, Wavefront};

use super::Lowerer;
use super::axes::Extent;
use super::interior::Dependence;
use super::tasks::{Division, Manner};

/// A multiple of the rows of a band.
const TILE_ROWS: usize = 8;

impl<'a> Lowerer<'a> {
    /// The wavefront that is all of an iteration's body, and its lag.
    pub(super) fn as_skewed(&self, step: &Step, time: &Axis, body: &'a Block) -> Option<(&'a Wavefront, usize)> {
        let [inner @ Step { op: Op::Wavefront(wavefront), .. }] = &body.steps[..] else { return None };
        let (mut written, mut lag) = (Vec::new(), Some(0));
        wavefront.body.walk(&mut |step| {
            if let Op::Put { table, index, .. } = &step.op {
                written.push((*table, index.iter().position(|&atom| atom == Atom::Reg(wavefront.rows.index))));
            }
        });
        wavefront.body.walk(&mut |step| {
            if let Op::Get { table, route, .. } = &step.op
                && let Some(&(_, axis)) = written.iter().find(|written| written.0 == *table)
            {
                let reach = if let Route::Shift(offsets) = route {
                    axis.map(|axis| offsets[axis].unsigned_abs())
                } else {
                    None
                };
                lag = lag.zip(reach).map(|(lag, reach)| reach.max(lag));
            }
        });
        let is_plain =
            body.results == [true.into()] && self.ports_of([body]).is_empty() && wavefront.systolic.is_none();
        let has_fixed_ends = inner.op.uses().all(|reg| reg != time.index);
        let runs_by_rows = self.suits_bands(&wavefront.body) && !self.overwrites_rows(wavefront);
        let lag = lag.filter(|&lag| lag <= TILE_ROWS as u64 && written.iter().all(|written| written.1.is_some()))?;
        (is_plain && has_fixed_ends && runs_by_rows && self.may_divide(step, &[])).then_some((wavefront, lag as usize))
    }

    pub(super) fn skewed(&mut self, step: &'a Step, time: &'a Axis, (wavefront, lag): (&'a Wavefront, usize)) {
        let (code, visible) = (self.code, self.visible(step));
        let extents = [&wavefront.rows, &wavefront.columns, time].map(|axis| self.extent(axis));
        let work = self.work(&wavefront.body, &visible);
        let [grains, threads] = self.sharing(extents.iter().fold(work, |work, extent| self.times(work, extent.count)));
        let size = code.size(sizing!(strip_steps), &[grains, threads, extents[2].count]);
        // Each trip and its wavefront are two steps.
        self.count_steps(code.mul(extents[2].count, 2));

        let words = [vec![code.mul(size, lag)], Extent::words(&extents)].concat();
        self.fork(
            visible,
            &[],
            Division { count: extents[2].count, size },
            &words,
            Manner::Pipelined,
            |this, strip| {
                let (trail, extents) = (strip.words[0], Extent::with_words(&extents, &strip.words[1..]));
                let (rows, columns) = (extents[0].count, (code.value(0), extents[1].count));
                code.each((0, code.div_ceil(code.add(rows, trail), TILE_ROWS)), Order::Sequential, |tile| {
                    let front = code.mul(code.add(tile, 1), TILE_ROWS);
                    this.in_turn(&strip, code.add(front, trail), front, |this| {
                        code.each(strip.positions, Order::Sequential, |position| {
                            this.arrive(time, &extents[2], position);
                            let end = code.sub(front, code.mul(code.sub(position, strip.positions.0), lag));
                            let [start, end] =
                                [code.sub(end, TILE_ROWS), end].map(|row| code.min(code.max(row, 0), rows));
                            this.tile(wavefront, &extents, [(start, end), columns], Dependence::InOrder);
                        });
                    });
                });
            },
        );
    }
}
