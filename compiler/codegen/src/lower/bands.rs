//! Along a row of a wavefront each cell waits for the last. So a *band* of rows moves together, each one column behind
//! the row before, and their waits overlap.
//!
//! ```text
//!   b b b i i i i i b b      i: the interior, one cell of each row on each trip
//!   b b i i i i i b b b      b: the border, row by row
//!   b i i i i i b b b b
//! ```

use crystal_loops::{Order, Value};
use crystal_machine::{Block, Wavefront};

use super::Lowerer;
use super::axes::{Extent, Positions};
use super::interior::{Dependence, is_local, size};
use super::tasks::Division;

/// Enough to cover the time from one cell's store to the next one's. A longer body covers it alone.
const BAND_ROWS: usize = 4;
const MOST_STEPS: usize = 80;

impl<'a> Lowerer<'a> {
    pub(super) fn suits_bands(&self, body: &Block) -> bool {
        !self.options.traced && !self.scope.in_lanes && size(body) <= MOST_STEPS && !body.any(|step| !is_local(step))
    }

    pub(super) fn bands(&mut self, wavefront: &'a Wavefront, extents: &[Extent], rows: Positions, columns: Positions) {
        let code = self.code;
        let bands = Division { count: code.sub(rows.1, rows.0), size: code.value(BAND_ROWS) };
        self.around((code.value(0), bands.chunks(code)), &wavefront.body, Order::Sequential, |this, band| {
            let (first, end) = bands.positions(code, band);
            this.band(wavefront, extents, code.add(rows.0, first), code.sub(end, first), columns);
        });
    }

    fn band(
        &mut self,
        wavefront: &'a Wavefront,
        extents: &[Extent],
        first: Value,
        height: Value,
        (start, end): Positions,
    ) {
        let (code, body, mark) = (self.code, &wavefront.body, self.top());
        let columns = [(wavefront.columns.index, extents[1].line())];
        let arrive = |this: &mut Self, lag: Value| this.arrive(&wavefront.rows, &extents[0], code.add(first, lag));

        // A short band has no interior.
        let surveyed = (start, code.select(code.eq(height, BAND_ROWS), end, start));
        let (mut low, mut high, mut settlements) = (start, end, Vec::new());
        for lag in 0..BAND_ROWS {
            arrive(self, code.value(lag));
            let interior = self.interior(surveyed, &columns, body, Dependence::InOrder).expect("the body suits bands");
            low = code.max(low, code.add(interior.positions.0, lag));
            high = code.min(high, code.add(interior.positions.1, lag));
            settlements.push(interior.settled);
        }
        // Without a common interior, the first side of the border is all of each row.
        let is_empty = code.le(high, low);
        let [low, high] = [low, high].map(|position| code.select(is_empty, code.add(end, BAND_ROWS), position));

        self.around((code.value(0), code.value(2)), body, Order::Sequential, |this, side| {
            let is_first = code.eq(side, 0);
            this.around((code.value(0), height), body, Order::Sequential, |this, lag| {
                arrive(this, lag);
                let from = code.select(is_first, start, code.sub(high, lag));
                let to = code.select(is_first, code.min(code.sub(low, lag), end), end);
                this.around((from, to), body, Order::Sequential, |this, column| {
                    this.processor(column, &columns, body, None, mark);
                });
            });
            this.around((low, code.select(is_first, high, low)), body, Order::Sequential, |this, front| {
                for (lag, settled) in settlements.iter().enumerate() {
                    arrive(this, code.value(lag));
                    this.processor(code.sub(front, lag), &columns, body, Some(settled), mark);
                }
            });
        });
    }
}
