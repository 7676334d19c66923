//! Contractions: a space of rows and columns in which each cell reduces something of its row with something of its
//! column, over a common index. The matrix product is one, with any pair of operators.
//!
//! The reduction's steps are sorted by what they depend on. Those of the row alone fill one panel, and those of the
//! column alone another. The rest, the *kernel*, runs on a few rows at once with lanes across the columns, so that each
//! operand it loads serves several sums. Each sum is still one fold from the left.

use crystal_core::Prim;
use crystal_loops::{Address, Cell, Order, Value};
use crystal_machine::{Atom, Axis, Block, Collector, Merge, Op, Reg, Step};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::axes::{Extent, Positions};
use super::interior::is_local;
use super::spaces::Cells;
use super::tasks::Division;
use crate::builder::{Builder, item};
use crate::words::{Row, cell_bytes, cells};

/// With two vectors of columns, this many sums take 12 of the 16 vector registers.
const SUMS: usize = 6;
const PANEL_COLUMNS: usize = 16;

/// The columns' panels are filled again for each block of rows, whose panel takes at most this.
const BLOCK_BYTES: usize = 16 << 20;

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

/// For each operand, its values for `width` rows or columns side by side, for each step of the reduction in turn.
struct Panel {
    arrays: Vec<(Reg, Cell, Value)>,
    width: usize,
}

impl Panel {
    fn places<'p>(
        &'p self,
        code: &'p Builder,
        step: Value,
        across: Value,
    ) -> impl Iterator<Item = (Reg, Cell, Address)> + 'p {
        self.arrays.iter().map(move |&(reg, cell, array)| {
            let size = cell_bytes(cell);
            (reg, cell, item(code.add(array, code.mul(step, self.width * size)), across, size))
        })
    }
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
        let is_short = |axis: &Axis| {
            self.range(axis.index.into()).high.saturating_sub(self.range(axis.index.into()).low) < SUMS as i64
        };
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

    /// Fills the cells of some rows, which would start at `base` for position 0.
    pub(super) fn contract(
        &mut self,
        contraction: &Contraction<'a>,
        cells: &Cells<'_, 'a>,
        (start, end): Positions,
        base: Value,
    ) {
        let (code, columns) = (self.code, cells.extents[1].count);
        let height = (SUMS / contraction.prims.len()).max(1);
        code.when(code.and(code.lt(start, end), code.lt(0, columns)), || {
            self.temporarily(|this| {
                contraction.common.iter().for_each(|step| this.step(step));
                let steps = this.extent(contraction.axis);
                let bytes = code.saturating_mul(
                    code.max(steps.count, 1),
                    code.value(height * this.row(&contraction.sides[0].operands).size),
                );
                let bands = Division { count: code.sub(end, start), size: code.value(height) };
                let block_count = code.div_ceil(bands.chunks(code), code.max(code.div(BLOCK_BYTES, bytes), 1));
                let blocks =
                    Division { count: bands.chunks(code), size: code.div_ceil(bands.chunks(code), block_count) };
                let panels = [
                    this.panel(&contraction.sides[0].operands, code.saturating_mul(blocks.size, steps.count), height),
                    this.panel(&contraction.sides[1].operands, steps.count, PANEL_COLUMNS),
                ];
                let sums = this.row(&contraction.collect.results[1..]);
                let tile = this.panel(&contraction.collect.results[1..], code.value(height), PANEL_COLUMNS);
                let job = Job { contraction, cells, steps, panels, tile, sums };

                code.each((0, blocks.chunks(code)), Order::Sequential, |block| {
                    let (first, last) = blocks.positions(code, block);
                    let (top, count) = (code.add(start, code.mul(first, height)), code.sub(last, first));
                    this.fill_rows(&job, top, count, end);
                    let panels = Division { count: columns, size: code.value(PANEL_COLUMNS) };
                    code.each((0, panels.chunks(code)), Order::Sequential, |panel| {
                        let (left, right) = panels.positions(code, panel);
                        let width = code.sub(right, left);
                        this.fill_columns(&job, left, width);
                        code.each((0, count), Order::Sequential, |band| {
                            this.reduce_tile(&job, band, width);
                            let top = code.add(top, code.mul(band, height));
                            this.finish_tile(&job, (top, code.min(code.add(top, height), end)), (left, right), base);
                        });
                    });
                });
            });
        });
    }

    fn panel(&mut self, regs: &[Reg], steps: Value, width: usize) -> Panel {
        let array = |&reg: &Reg| {
            let cell = cells(&self.program.ty(reg.into()))[0];
            (reg, cell, self.allocate(steps, width * cell_bytes(cell)))
        };
        Panel { arrays: regs.iter().map(array).collect(), width }
    }

    fn pack(&mut self, side: &Side<'a>, panel: &Panel, step: Value, across: Value) {
        side.steps.iter().for_each(|step| self.step(step));
        let code = self.code;
        panel.places(code, step, across).for_each(|(reg, cell, place)| code.store(place, cell, self.word(reg)));
    }

    fn unpack(&mut self, panel: &Panel, step: Value, across: Value) {
        let code = self.code;
        panel.places(code, step, across).for_each(|(reg, cell, place)| self.bind(&[reg], &[code.load(place, cell)]));
    }

    /// The last band is made up with copies of the last row, which fail only if that does.
    fn fill_rows(&mut self, job: &Job<'_, 'a>, top: Value, bands: Value, end: Value) {
        let (code, side, panel) = (self.code, &job.contraction.sides[0], &job.panels[0]);
        code.each((0, bands), Order::Sequential, |band| {
            code.each((0, panel.width), Order::Sequential, |across| {
                let row = code.add(code.add(top, code.mul(band, panel.width)), across);
                self.arrive(&job.cells.space[0], &job.cells.extents[0], code.min(row, code.sub(end, 1)));
                side.before.iter().for_each(|step| self.step(step));
                code.each((0, job.steps.count), Order::Sequential, |step| {
                    self.arrive(job.contraction.axis, &job.steps, step);
                    self.pack(side, panel, code.add(code.mul(band, job.steps.count), step), across);
                });
            });
        });
    }

    fn fill_columns(&mut self, job: &Job<'_, 'a>, left: Value, width: Value) {
        let (code, side) = (self.code, &job.contraction.sides[1]);
        code.each((0, job.steps.count), Order::Sequential, |step| {
            self.arrive(job.contraction.axis, &job.steps, step);
            code.each((0, width), Order::Sequential, |across| {
                self.arrive(&job.cells.space[1], &job.cells.extents[1], code.add(left, across));
                side.before.iter().for_each(|step| self.step(step));
                self.pack(side, &job.panels[1], step, across);
            });
        });
    }

    fn reduce_tile(&mut self, job: &Job<'_, 'a>, band: Value, width: Value) {
        let (code, &Contraction { prims, ref kernel, sent, .. }, [rows, columns]) =
            (self.code, job.contraction, &job.panels);
        let first = code.mul(band, job.steps.count);
        code.each((0, width), Order::Independent, |column| {
            let identities = self.identities(prims, &job.sums.ty).repeat(rows.width);
            let sums = code.fold((0, job.steps.count), &identities, |step, sums| {
                self.unpack(columns, step, column);
                let next = sums.chunks(prims.len()).enumerate().flat_map(|(row, sums)| {
                    self.unpack(rows, code.add(first, step), code.value(row));
                    kernel.iter().for_each(|step| self.step(step));
                    let terms = self.all_words(sent);
                    self.merge_leaves(prims, &job.sums.ty, sums, &terms)
                });
                (next.collect(), Order::Sequential)
            });
            for (row, sums) in sums.chunks(prims.len()).enumerate() {
                let places = job.tile.places(code, code.value(row), column);
                places.zip(sums).for_each(|((_, cell, place), &sum)| code.store(place, cell, sum));
            }
        });
    }

    /// Runs the rest of each cell's body.
    fn finish_tile(&mut self, job: &Job<'_, 'a>, rows: Positions, columns: Positions, base: Value) {
        let (code, &Cells { space, extents, body, row: cell, .. }) = (self.code, job.cells);
        let (results, mark) = (&job.contraction.collect.results, self.top());
        code.each(rows, Order::Sequential, |row| {
            self.arrive(&space[0], &extents[0], row);
            let base = cell.skip(code, base, code.mul(row, extents[1].count));
            code.each(columns, Order::Sequential, |column| {
                self.arrive(&space[1], &extents[1], column);
                let sums = job.tile.places(code, code.sub(row, rows.0), code.sub(column, columns.0));
                self.scope.settled = sums.map(|(reg, cell, place)| (reg, vec![code.load(place, cell)])).collect();
                self.scope.settled.insert(results[0], vec![code.lt(0, job.steps.count)]);
                let outer = std::mem::replace(&mut self.scope.in_lanes, true);
                cell.store(code, cell.item(base, column), &self.frame(body, mark));
                (self.scope.settled, self.scope.in_lanes) = (Default::default(), outer);
            });
        });
    }
}

/// One contraction as a thread runs it.
struct Job<'j, 'a> {
    contraction: &'j Contraction<'a>,
    cells: &'j Cells<'j, 'a>,
    steps: Extent,
    panels: [Panel; 2],
    /// The finished sums of a band of rows and a panel of columns.
    tile: Panel,
    sums: Row,
}
