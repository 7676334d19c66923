//! Wavefronts. Each thread takes a *strip* of rows, and works through it tile by tile, behind the strip before.

use crystal_loops::{Order, Ty, Value};
use crystal_machine::{Atom, Block, Op, Step, Wavefront};

use super::Lowerer;
use super::axes::{Extent, Positions};
use super::interior::{Dependence, SPAN_TILE, has_span, is_local};
use super::tasks::{Chunk, Division, Manner};

/// The most rows of a strip that is not systolic. The later threads wait for this many rows of one tile to start.
const STRIP_ROWS: usize = 16 * BAND_ROWS;

/// Enough to cover the time from one cell's store to the next one's, for a body of up to `MOST_BAND_STEPS`.
const BAND_ROWS: usize = 4;
const MOST_BAND_STEPS: usize = 80;

/// How many tiles a strip has for each thread, if they are not too small.
const TILES_PER_THREAD: usize = 4;

impl<'a> Lowerer<'a> {
    pub(super) fn wavefront(&mut self, step: &'a Step, wavefront: &'a Wavefront) {
        let extents = [self.extent(&wavefront.rows), self.extent(&wavefront.columns)];
        let ports = self.ports_of([&wavefront.body]);
        let is_tiled = self.may_fork(step, &ports) || has_span(&wavefront.body) && self.may_divide(step, &ports);
        match &wavefront.systolic {
            Some(systolic) if self.may_divide(step, &ports) => {
                self.systolic(step, wavefront, systolic, extents);
            }
            _ if is_tiled && !self.overwrites_rows(wavefront) => self.tiles(step, wavefront, extents),
            _ => self.tile(
                wavefront,
                &extents,
                extents.map(|extent| (self.code.value(0), extent.count)),
                Dependence::InOrder,
            ),
        }
    }

    /// Whether later rows reuse the cells of earlier ones, which the next tile would still need.
    fn overwrites_rows(&self, Wavefront { rows, columns, body, .. }: &Wavefront) -> bool {
        let (mut visible, mut found) = (self.program.free_regs(body), false);
        visible.retain(|&reg| reg != rows.index && reg != columns.index);
        body.walk(&mut |step| {
            if let Op::Put { table, index, .. } = &step.op {
                found |= self.table(*table).windowed && matches!(index[0], Atom::Reg(reg) if !visible.contains(&reg));
            }
        });
        found
    }

    fn tile(
        &mut self,
        wavefront: &'a Wavefront,
        extents: &[Extent],
        [rows, columns]: [Positions; 2],
        dependence: Dependence,
    ) {
        if self.is_simple(&wavefront.body) && !self.overwrites_rows(wavefront) {
            return self.bands(wavefront, extents, rows, columns);
        }
        self.around(rows, &wavefront.body, Order::Sequential, |this, row| {
            this.arrive(&wavefront.rows, &extents[0], row);
            this.along(&wavefront.columns, &extents[1], columns, &wavefront.body, dependence);
        });
    }

    fn is_simple(&self, body: &Block) -> bool {
        let mut steps = 0;
        body.walk(&mut |_| steps += 1);
        !self.options.traced && !self.scope.in_lanes && steps <= MOST_BAND_STEPS && !body.any(|step| !is_local(step))
    }

    /// Along a row each cell waits for the last. So a band of rows moves together, each one column behind the row
    /// before, and their waits overlap.
    fn bands(&mut self, wavefront: &'a Wavefront, extents: &[Extent], rows: Positions, (start, end): Positions) {
        let (code, body, mark) = (self.code, &wavefront.body, self.top());
        let columns = [(wavefront.columns.index, extents[1].line())];
        self.around(
            (code.value(0), code.div_ceil(code.sub(rows.1, rows.0), BAND_ROWS)),
            body,
            Order::Sequential,
            |this, band| {
                let first = code.add(rows.0, code.mul(band, BAND_ROWS));
                let height = code.min(code.sub(rows.1, first), BAND_ROWS);
                let whole = (start, code.select(code.eq(height, BAND_ROWS), end, start));
                let (mut low, mut high, mut settlements) = (start, end, Vec::new());
                for lag in 0..BAND_ROWS {
                    this.arrive(&wavefront.rows, &extents[0], code.add(first, lag));
                    let interior = this
                        .interior(whole, &columns, body, Dependence::InOrder)
                        .expect("a simple body has an interior");
                    low = code.max(low, code.add(interior.positions.0, lag));
                    high = code.min(high, code.add(interior.positions.1, lag));
                    settlements.push(interior.settled);
                }
                // Without a common interior, the first side of the border is all of each row.
                let is_empty = code.le(high, low);
                let [low, high] = [low, high].map(|position| code.select(is_empty, code.add(end, BAND_ROWS), position));
                this.around((code.value(0), code.value(2)), body, Order::Sequential, |this, side| {
                    let is_first = code.eq(side, 0);
                    this.around((code.value(0), height), body, Order::Sequential, |this, lag| {
                        this.arrive(&wavefront.rows, &extents[0], code.add(first, lag));
                        let from = code.select(is_first, start, code.sub(high, lag));
                        let to = code.select(is_first, code.min(code.sub(low, lag), end), end);
                        this.around((from, to), body, Order::Sequential, |this, column| {
                            this.processor(column, &columns, body, None, mark);
                        });
                    });
                    this.around((low, code.select(is_first, high, low)), body, Order::Sequential, |this, front| {
                        for (lag, settled) in settlements.iter().enumerate() {
                            this.arrive(&wavefront.rows, &extents[0], code.add(first, lag));
                            this.processor(code.sub(front, lag), &columns, body, Some(settled), mark);
                        }
                    });
                });
            },
        );
    }

    fn tiles(&mut self, step: &'a Step, wavefront: &'a Wavefront, extents: [Extent; 2]) {
        let (code, visible, threads) = (self.code, self.visible(step), self.options.workers());
        let work = self.work(&wavefront.body, &visible);
        let row_work = self.times(work, extents[1].count);
        let is_small = code.eq(self.parts(self.times(row_work, extents[0].count), 2), 1);
        let height = code.min(code.div_ceil(extents[0].count, 2 * threads), STRIP_ROWS);
        let height = code.max(code.select(is_small, extents[0].count, height), 1);
        let tiles = self.parts(self.times(row_work, height), TILES_PER_THREAD * threads);
        let mut width = code.max(code.div_ceil(extents[1].count, tiles), 1);
        let dependence = if has_span(&wavefront.body) { Dependence::InTile } else { Dependence::InOrder };
        if dependence == Dependence::InTile {
            width = code.min(width, SPAN_TILE);
        }

        let (strips, ports) = (Division { count: extents[0].count, size: height }, self.ports_of([&wavefront.body]));
        let words = [vec![width], Extent::words(&extents)].concat();
        self.fork(visible, &ports, strips, &words, Manner::Pipelined, |this, strip| {
            let extents = Extent::with_words(&extents, &strip.words[1..]);
            let tiles = Division { count: extents[1].count, size: strip.words[0] };
            this.around((code.value(0), tiles.chunks(code)), &wavefront.body, Order::Sequential, |this, tile| {
                let done = code.add(tile, 1);
                this.in_turn(&strip, done, done, |this| {
                    this.tile(wavefront, &extents, [strip.positions, tiles.positions(code, tile)], dependence);
                });
            });
        });
    }

    /// Runs a tile once the strip before has got as far as `needed`, and then announces that this one has reached `done`.
    pub(super) fn in_turn<T>(
        &mut self,
        strip: &Chunk,
        needed: Value,
        done: Value,
        tile: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (code, pipeline) = (self.code, strip.pipeline.expect("a strip has a pipeline"));
        let failed = self.external(runtime!(await_tiles), &[pipeline, strip.number, needed], Ty::Bool);
        code.check(code.not(failed), Default::default());
        let results = tile(self);
        code.emit(crystal_loops::Op::CallExternal(runtime!(finish_tiles), vec![pipeline, strip.number, done]), &[]);
        results
    }
}
