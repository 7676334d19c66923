//! Many small systolic arrays under one `Map`, such as the alignments of short reads, have diagonals too short for
//! lanes. So the lanes go across a *batch* of the map's processors, and the cells come one at a time, row by row.
//!
//! Each processor first runs its steps up to the wavefront. If all agree on its sizes, and on any other scalar that it
//! reads, the batch is computed. Each processor then runs its whole body, and takes its kept rows from the batch.

use crystal_loops::{Address, Order, Value};
use crystal_machine::{Axis, Block, Collective, Collector, Op, Reg, Step, SystemKey, Systolic, Wavefront};
use crystal_value::Type;

use super::staging::Staged;
use super::{Diagonals, Stream};
use crate::builder::{Builder, item};
use crate::lower::Lowerer;
use crate::lower::axes::{Extent, Positions};
use crate::lower::interior::{Dependence, Settlement, is_local};
use crate::lower::tasks::Division;
use crate::words::cell_bytes;

/// Enough lanes to outweigh the entry to a kernel for each cell.
const LANES: usize = 256;

/// The distance between a lane's cells. A power of two would crowd them into a few sets of the cache.
const PITCH: usize = LANES + 32;

/// Fewer processors leave lanes idle, and longer sides fill the lanes of a diagonal.
const FEWEST_PROCESSORS: usize = 32;
const LONGEST_SIDE: usize = 512;

pub struct Batch<'a> {
    /// The steps that lead to the wavefront, but for its tables.
    leading: Vec<&'a Step>,
    system: SystemKey,
    wavefront: &'a Wavefront,
    systolic: &'a Systolic,
    streams: Vec<Stream>,
    staged: Vec<Staged>,
    /// What the wavefront reads of the leading steps, and of the map's index.
    own: Vec<Reg>,
    /// How many rows are held at once.
    period: usize,
}

/// A batch as one of its processors finds it.
pub struct Computed {
    /// The index of the wavefront's rows.
    pub rows: Reg,
    /// Otherwise the processors did not agree.
    pub is_done: Value,
    lane: Value,
    cells: Cells,
}

/// For each stream, an array of rows of columns of lanes.
struct Cells {
    streams: Vec<Stream>,
    arrays: Vec<Value>,
    period: usize,
    /// The columns of a row, of which `margin` lie before the first.
    width: Value,
    margin: usize,
}

impl Cells {
    fn place(&self, code: &Builder, stream: usize, row: Value, column: Value, lane: Value) -> Address {
        let (size, row) = (cell_bytes(self.streams[stream].cell), code.and(row, self.period - 1));
        let number = code.add(code.mul(row, self.width), code.add(column, self.margin));
        item(code.add(self.arrays[stream], code.mul(number, PITCH * size)), lane, size)
    }
}

fn is_quick(step: &Step) -> bool {
    let mut is_quick = true;
    step.walk(&mut |step| {
        let has_effect = matches!(step.op, Op::Put { .. } | Op::Send { .. });
        is_quick &= is_local(step) && !has_effect || matches!(step.op, Op::Collective(Collective::Slice, _));
    });
    is_quick
}

impl<'a> Lowerer<'a> {
    pub(in crate::lower) fn batch(&self, axis: &Axis, body: &'a Block) -> Option<Batch<'a>> {
        let at = body.steps.iter().position(|step| !is_quick(step))?;
        let Op::Collect { collector: Collector::Sweep(system), body: sweep, .. } = &body.steps[at].op else {
            return None;
        };
        let (step @ Step { op: Op::Wavefront(wavefront), .. }, before) = sweep.steps.split_last()? else { return None };
        let systolic = wavefront.systolic.as_ref()?;
        let before = before.iter().filter(|step| !matches!(step.op, Op::Allocate { .. }));
        let leading: Vec<_> = body.steps[..at].iter().chain(before).collect();
        let (mut own, kept) = (self.visible(step), usize::try_from(systolic.kept_rows.int()?).ok()?);
        let staged = self.staged(wavefront, &own, self.is_short(systolic));
        own.retain(|&reg| reg == axis.index || leading.iter().any(|step| step.results.contains(&reg)));

        // Lanes may differ only in what is staged.
        let mut fits =
            leading.iter().all(|step| is_quick(step)) && self.may_divide(step, &[]) && !own.contains(&axis.index);
        wavefront.body.walk(&mut |step| {
            let is_staged = staged.iter().any(|staged| step.results == [staged.result]);
            let compares_exactly =
                |reg: Reg| matches!(self.program.ty(reg.into()), Type::Bool | Type::Int | Type::Char);
            let mut read = step
                .op
                .uses()
                .chain(step.op.blocks().into_iter().flat_map(|inner| &inner.results).filter_map(|atom| atom.reg()));
            let is_shared = is_staged
                || matches!(step.op, Op::Size(_))
                || read.all(|reg| !own.contains(&reg) || compares_exactly(reg));
            fits &= is_shared && is_local(step) && !matches!(step.op, Op::Send { .. });
        });
        let period = kept.max(systolic.reach[0] as usize + 1).next_power_of_two();
        let is_windowed = systolic.tables.iter().all(|&table| self.table(table).windowed);
        let streams = self.streams(wavefront, systolic);
        (fits && is_windowed && period <= 8 && self.ports_of([body]).is_empty() && self.row(&body.results).is_flat())
            .then_some(Batch { leading, system: *system, wavefront, systolic, streams, staged, own, period })
    }

    /// Runs the processors at some positions, and hands the position and results of each to `finish`.
    pub(in crate::lower) fn in_batches(
        &mut self,
        batch: &Batch<'a>,
        (axis, extent): (&Axis, &Extent),
        (start, end): Positions,
        body: &'a Block,
        finish: &dyn Fn(Value, &[Value]),
    ) {
        let code = self.code;
        let batches = Division { count: code.sub(end, start), size: code.value(LANES) };
        code.each((0, batches.chunks(code)), Order::Sequential, |number| {
            let (first, last) = batches.positions(code, number);
            let (first, count) = (code.add(start, first), code.sub(last, first));
            let lead = |this: &mut Self, lane: Value| {
                this.arrive(axis, extent, code.add(first, lane));
                batch.leading.iter().for_each(|step| this.step(step));
            };
            self.temporarily(|this| {
                let (is_done, cells) = this.uncounted(|this| this.compute_batch(batch, count, &lead));
                let mark = this.top();
                code.each((0, count), Order::Sequential, |lane| {
                    let position = code.add(first, lane);
                    this.arrive(axis, extent, position);
                    this.scope.batch = Some(Computed { rows: batch.wavefront.rows.index, is_done, lane, cells });
                    finish(position, &this.frame(body, mark));
                });
            });
        });
    }

    /// Tells whether the processors agree, and if so computes their cells.
    fn compute_batch(&mut self, batch: &Batch<'a>, lanes: Value, lead: &dyn Fn(&mut Self, Value)) -> (Value, Cells) {
        let code = self.code;
        // Of a tuple, only the length has to agree.
        let key = |this: &mut Self| -> Vec<_> { batch.own.iter().filter_map(|&reg| this.words(reg).pop()).collect() };
        lead(self, code.value(0));
        let (words, wanted) = (self.all_words(&batch.own), key(self));
        let extents = [&batch.wavefront.rows, &batch.wavefront.columns].map(|axis| self.extent(axis));
        let is_small = code.le(code.max(extents[0].count, extents[1].count), LONGEST_SIDE);
        let is_worthwhile =
            code.and(is_small, code.le(if self.options.grain() == 1 { 2 } else { FEWEST_PROCESSORS }, lanes));

        let counts = extents.map(|extent| code.select(is_worthwhile, extent.count, 0));
        let copies: Vec<_> = batch
            .staged
            .iter()
            .map(|staged| self.allocate(counts[usize::from(staged.by_column)], PITCH * cell_bytes(staged.cell)))
            .collect();
        let margin = batch.systolic.reach[1] as usize;
        let width = code.add(counts[1], margin);
        let arrays = batch
            .streams
            .iter()
            .map(|stream| self.allocate(width, batch.period * PITCH * cell_bytes(stream.cell)))
            .collect();
        let cells = Cells { streams: batch.streams.clone(), arrays, period: batch.period, width, margin };
        let staged_place = |number: usize, position: Value, lane: Value| {
            let size = cell_bytes(batch.staged[number].cell);
            item(code.add(copies[number], code.mul(position, PITCH * size)), lane, size)
        };

        let is_done = code.fold((0, code.select(is_worthwhile, lanes, 0)), &[is_worthwhile], |lane, agreed| {
            lead(self, lane);
            let agrees = key(self)
                .into_iter()
                .zip(&wanted)
                .fold(agreed[0], |all, (own, &wanted)| code.and(all, code.eq(own, wanted)));
            for (number, &staged) in batch.staged.iter().enumerate() {
                self.stage(staged, &extents[usize::from(staged.by_column)], |position| {
                    staged_place(number, position, lane)
                });
            }
            (vec![agrees], Order::Sequential)
        })[0];

        self.bind(&batch.own, &words);
        let rows = code.effects(|| {
            code.each((0, code.select(is_done, counts[0], 0)), Order::Sequential, |row| {
                self.batch_row(batch, &extents, row, lanes, &|column| {
                    let zero = code.value(0);
                    let staged = batch.staged.iter().enumerate().map(|(number, staged)| {
                        (
                            staged.result,
                            staged_place(number, if staged.by_column { column } else { row }, zero),
                            staged.cell,
                        )
                    });
                    Diagonals::new(batch.wavefront, &batch.streams, staged.collect(), |stream, [rows, columns]| {
                        cells.place(code, stream, code.sub(row, rows), code.sub(column, columns), zero)
                    })
                });
            });
        });
        code.attempt(rows, code.effects(|| self.demand_instead(batch.system)));
        (is_done, cells)
    }

    fn batch_row(
        &mut self,
        batch: &Batch<'a>,
        extents: &[Extent; 2],
        row: Value,
        lanes: Value,
        diagonals: &dyn Fn(Value) -> Diagonals,
    ) {
        let (code, Wavefront { rows, columns, body, .. }) = (self.code, batch.wavefront);
        let (indices, mark) = ([(columns.index, extents[1].line())], self.top());
        self.arrive(rows, &extents[0], row);
        let run = |this: &mut Self, positions: Positions, settled: &Settlement| {
            code.each(positions, Order::Sequential, |column| {
                this.scope.diagonals = Some(diagonals(column));
                code.each((0, lanes), Order::Independent, |lane| {
                    this.scope.positions.insert(rows.index, lane);
                    this.processor(column, &indices, body, Some(settled), mark);
                });
                this.scope.diagonals = None;
            });
        };
        let (all, sources) = ((code.value(0), extents[1].count), batch.staged.iter().map(|staged| staged.source));
        let Some(interior) = self.survey(all, &indices, sources, body, Dependence::InOrder) else {
            return run(self, all, &Settlement::default());
        };
        self.split(all, interior, body, &|this, positions, settled| {
            run(this, positions, settled.unwrap_or(&Settlement::default()))
        });
    }

    /// Fills a processor's tables with its kept rows.
    pub(in crate::lower) fn copy_from_batch(
        &mut self,
        batch: &Computed,
        systolic: &Systolic,
        [rows, columns]: [Extent; 2],
    ) {
        let (code, kept) = (self.code, self.word(systolic.kept_rows));
        code.each((code.max(code.sub(rows.count, kept), 0), rows.count), Order::Sequential, |row| {
            code.each((0, columns.count), Order::Sequential, |column| {
                let index = [rows.index(code, row), columns.index(code, column)];
                self.keep(&batch.cells.streams, index, |stream| {
                    batch.cells.place(code, stream, row, column, batch.lane)
                });
            });
        });
    }
}
