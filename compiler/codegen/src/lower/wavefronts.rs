//! Wavefronts. Each thread takes a *strip* of rows, and works through it tile by tile, behind the strip before.

use crystal_loops::{Order, Ty, Value};
use crystal_machine::{Atom, Op, Step, Wavefront};

use super::Lowerer;
use super::axes::{Extent, Positions};
use super::interior::{Dependence, SPAN_TILE, has_span};
use super::tasks::{Chunk, Division, Manner};
use crate::sizing::HUGE;

/// The most rows of a strip that is not systolic. The later threads wait for this many rows of one tile to start.
const STRIP_ROWS: usize = 64;

impl<'a> Lowerer<'a> {
    pub(super) fn wavefront(&mut self, step: &'a Step, wavefront: &'a Wavefront) {
        let extents = [self.extent(&wavefront.rows), self.extent(&wavefront.columns)];
        let ports = self.ports_of([&wavefront.body]);
        let is_tiled = self.may_fork(step, &ports) || has_span(&wavefront.body) && self.may_divide(step, &ports);
        match &wavefront.systolic {
            Some(systolic) if self.must_be_systolic(systolic) || self.may_divide(step, &ports) => {
                let code = self.code;
                let Some(batch) = self.scope.batch.take_if(|batch| batch.rows == wavefront.rows.index) else {
                    return self.systolic(step, wavefront, systolic, extents);
                };
                let copied = code.effects(|| self.copy_from_batch(&batch, systolic, extents));
                code.branch(batch.is_done, copied, code.effects(|| self.systolic(step, wavefront, systolic, extents)));
            }
            _ if is_tiled && !self.overwrites_rows(wavefront) => self.tiles(step, wavefront, extents),
            _ => {
                let whole = extents.map(|extent| (self.code.value(0), extent.count));
                self.tile(wavefront, &extents, whole, Dependence::InOrder);
            }
        }
    }

    /// Whether later rows reuse the cells of earlier ones, which the next tile would still need.
    pub(super) fn overwrites_rows(&self, Wavefront { rows, columns, body, .. }: &Wavefront) -> bool {
        let (mut visible, mut found) = (self.program.free_regs(body), false);
        visible.retain(|&reg| reg != rows.index && reg != columns.index);
        body.walk(&mut |step| {
            if let Op::Put { table, index, .. } = &step.op {
                found |= self.table(*table).windowed && matches!(index[0], Atom::Reg(reg) if !visible.contains(&reg));
            }
        });
        found
    }

    pub(super) fn tile(
        &mut self,
        wavefront: &'a Wavefront,
        extents: &[Extent],
        [rows, columns]: [Positions; 2],
        dependence: Dependence,
    ) {
        if self.suits_bands(&wavefront.body) && !self.overwrites_rows(wavefront) {
            return self.bands(wavefront, extents, rows, columns);
        }
        self.around(rows, &wavefront.body, Order::Sequential, |this, row| {
            this.arrive(&wavefront.rows, &extents[0], row);
            this.along(&wavefront.columns, &extents[1], columns, &wavefront.body, dependence);
        });
    }

    fn tiles(&mut self, step: &'a Step, wavefront: &'a Wavefront, extents: [Extent; 2]) {
        let (code, visible, [rows, columns]) = (self.code, self.visible(step), extents.map(|extent| extent.count));
        let work = self.work(&wavefront.body, &visible);
        let (dependence, widest) =
            if has_span(&wavefront.body) { (Dependence::InTile, SPAN_TILE) } else { (Dependence::InOrder, HUGE) };
        let height = self.strip_height(self.times(work, columns), rows, 1, code.value(STRIP_ROWS));
        let [grains, threads] = self.sharing(self.times(self.times(work, columns), height));
        let width = code.size(sizing!(tile_width), &[grains, threads, columns, code.value(widest)]);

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

    pub(super) fn strip_height(&self, row_work: Value, rows: Value, least: usize, most: Value) -> Value {
        let [grains, threads] = self.sharing(self.times(row_work, rows));
        self.code.size(sizing!(strip_height), &[grains, threads, rows, self.code.value(least), most])
    }

    /// Runs a tile once the strip before has reached `needed`, and then announces that this one has reached `done`.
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
