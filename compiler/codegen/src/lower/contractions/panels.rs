//! The loops of a contraction, outermost first:
//!
//! | For each | Fills | Which stays in |
//! |---|---|---|
//! | block of rows and columns | its cells, once the loops inside have made its sums | |
//! | stretch of the reduction | the rows' panel | the last-level cache |
//! | panel of columns | that panel | the second-level cache |
//! | band of rows | its sums so far, in registers | the first-level cache |

use crystal_loops::{Address, Cell, Order, Value};
use crystal_machine::{Axis, Reg, Step};

use super::{Contraction, Side};
use crate::builder::{Builder, item};
use crate::lower::Lowerer;
use crate::lower::axes::{Extent, Positions};
use crate::lower::interior::is_local;
use crate::lower::spaces::Cells;
use crate::words::{cell_bytes, cells};

/// This many sums of two vectors each take 12 of 16 registers, and of four vectors 24 of 32.
const SUMS: usize = 6;

/// A panel of columns takes 288 KiB for each float operand.
const PANEL_COLUMNS: usize = 96;
const STRETCH: usize = 384;

/// Each operand is computed once for about this many uses.
const BLOCK_ROWS: usize = 768;
const BLOCK_COLUMNS: usize = 8 * PANEL_COLUMNS;

/// For each of some registers, an array of lines of `width` values.
struct Panel {
    arrays: Vec<(Reg, Cell, Value)>,
    width: usize,
}

impl Panel {
    fn places(&self, code: &Builder, line: Value, across: Value) -> Vec<(Reg, Cell, Address)> {
        let place = |&(reg, cell, array): &(Reg, Cell, Value)| {
            let size = cell_bytes(cell);
            (reg, cell, item(code.add(array, code.mul(line, self.width * size)), across, size))
        };
        self.arrays.iter().map(place).collect()
    }
}

/// One contraction as a thread runs it.
struct Job<'j, 'a> {
    contraction: &'j Contraction<'a>,
    cells: &'j Cells<'j, 'a>,
    terms: Extent,
    /// The rows of a band.
    height: usize,
    /// A line for each row of a block.
    rows: Panel,
    /// A line for each term.
    columns: Panel,
    /// Two lines for each row of a block. A stretch reads one and writes the other, so its trips may be repeated.
    sums: Panel,
}

/// Some positions of an axis, as the first and their number.
#[derive(Clone, Copy)]
struct Part {
    first: Value,
    count: Value,
}

/// Runs the body on each part of at most `size` positions, with its number.
fn in_parts(code: &Builder, whole: Part, size: usize, body: impl FnOnce(Value, Part)) {
    code.each((0, code.div_ceil(whole.count, size)), Order::Sequential, |number| {
        let before = code.mul(number, size);
        body(
            number,
            Part { first: code.add(whole.first, before), count: code.min(code.sub(whole.count, before), size) },
        );
    });
}

impl<'a> Lowerer<'a> {
    /// Fills the cells of some rows, which would start at `base` for position 0.
    pub(in crate::lower) fn contract(
        &mut self,
        contraction: &Contraction<'a>,
        cells: &Cells<'_, 'a>,
        (start, end): Positions,
        base: Value,
    ) {
        let (code, zero) = (self.code, self.code.value(0));
        let (rows, columns) =
            (Part { first: start, count: code.sub(end, start) }, Part { first: zero, count: cells.extents[1].count });
        code.when(code.and(code.lt(0, rows.count), code.lt(0, columns.count)), || {
            self.temporarily(|this| {
                let job = this.job(contraction, cells, rows.count);
                in_parts(code, rows, BLOCK_ROWS, |_, rows| {
                    in_parts(code, columns, BLOCK_COLUMNS, |_, columns| {
                        in_parts(code, Part { first: zero, count: job.terms.count }, STRETCH, |stretch, terms| {
                            this.reduce_block(&job, [rows, columns, terms], stretch);
                        });
                        this.finish_block(&job, rows, columns, base);
                    });
                });
            });
        });
    }

    fn job<'j>(&mut self, contraction: &'j Contraction<'a>, cells: &'j Cells<'j, 'a>, rows: Value) -> Job<'j, 'a> {
        contraction.common.iter().for_each(|step| self.step(step));
        let (code, terms, height) = (self.code, self.extent(contraction.axis), (SUMS / contraction.prims.len()).max(1));
        let (bands, stretch) = (code.div_ceil(code.min(rows, BLOCK_ROWS), height), code.min(terms.count, STRETCH));
        Job {
            contraction,
            cells,
            terms,
            height,
            rows: self.panel(&contraction.sides[0].operands, code.mul(bands, height), STRETCH),
            columns: self.panel(&contraction.sides[1].operands, stretch, PANEL_COLUMNS),
            sums: self.panel(&contraction.collect.results[1..], code.mul(bands, 2 * height), BLOCK_COLUMNS),
        }
    }

    fn panel(&mut self, regs: &[Reg], lines: Value, width: usize) -> Panel {
        let array = |&reg: &Reg| {
            let cell = cells(&self.program.ty(reg.into()))[0];
            (reg, cell, self.allocate(lines, width * cell_bytes(cell)))
        };
        Panel { arrays: regs.iter().map(array).collect(), width }
    }

    /// Packs a side's operands for part of an axis, each after some steps that lead to them.
    fn fill_line(
        &mut self,
        side: &Side<'a>,
        panel: &Panel,
        line: Value,
        axis: &Axis,
        (extent, part): (&Extent, Part),
        leading: &[&'a Step],
    ) {
        let code = self.code;
        code.each((0, part.count), Order::Independent, |across| {
            self.arrive(axis, extent, code.add(part.first, across));
            leading.iter().chain(&side.steps).for_each(|step| self.step(step));
            for (reg, cell, place) in panel.places(code, line, across) {
                code.store(place, cell, self.word(reg));
            }
        });
    }

    fn unpack(&mut self, panel: &Panel, line: Value, across: Value) {
        for (reg, cell, place) in panel.places(self.code, line, across) {
            self.bind(&[reg], &[self.code.load(place, cell)]);
        }
    }

    fn reduce_block(&mut self, job: &Job<'_, 'a>, [rows, columns, terms]: [Part; 3], stretch: Value) {
        let code = self.code;
        self.fill_rows(job, rows, terms);
        in_parts(code, columns, PANEL_COLUMNS, |panel, columns| {
            self.fill_columns(job, columns, terms);
            in_parts(code, rows, job.height, |band, _| {
                self.reduce_band(
                    job,
                    band,
                    Part { first: code.mul(panel, PANEL_COLUMNS), ..columns },
                    terms.count,
                    stretch,
                );
            });
        });
    }

    /// The last band is made up with copies of its last row, which fail only if that does.
    fn fill_rows(&mut self, job: &Job<'_, 'a>, rows: Part, terms: Part) {
        let (code, side) = (self.code, &job.contraction.sides[0]);
        code.each((0, code.mul(code.div_ceil(rows.count, job.height), job.height)), Order::Sequential, |line| {
            let row = code.add(rows.first, code.min(line, code.sub(rows.count, 1)));
            self.arrive(&job.cells.space[0], &job.cells.extents[0], row);
            side.before.iter().for_each(|step| self.step(step));
            self.fill_line(side, &job.rows, line, job.contraction.axis, (&job.terms, terms), &[]);
        });
    }

    fn fill_columns(&mut self, job: &Job<'_, 'a>, columns: Part, terms: Part) {
        let (code, side) = (self.code, &job.contraction.sides[1]);
        code.each((0, terms.count), Order::Sequential, |term| {
            self.arrive(job.contraction.axis, &job.terms, code.add(terms.first, term));
            self.fill_line(
                side,
                &job.columns,
                term,
                &job.cells.space[1],
                (&job.cells.extents[1], columns),
                &side.before,
            );
        });
    }

    /// The sums of a cell of the block after this many stretches.
    fn sums_after(&mut self, job: &Job, stretches: Value, row: Value, column: Value) -> Vec<Value> {
        let (code, prims) = (self.code, job.contraction.prims);
        let identities = self.identities(prims, &self.row(&job.contraction.collect.results[1..]).ty);
        let sums = job.sums.places(code, sums_line(code, stretches, row), column);
        let sums: Vec<_> = sums.into_iter().map(|(_, cell, place)| code.load(place, cell)).collect();
        code.select_all(code.eq(stretches, 0), &identities, &sums)
    }

    fn reduce_band(&mut self, job: &Job<'_, 'a>, band: Value, columns: Part, terms: Value, stretch: Value) {
        let (code, &Contraction { collect, prims, ref kernel, sent, .. }) = (self.code, job.contraction);
        let ty = self.row(&collect.results[1..]).ty;
        let rows: Vec<_> = (0..job.height).map(|row| code.add(code.mul(band, job.height), row)).collect();
        code.each((0, columns.count), Order::Independent, |across| {
            let column = code.add(columns.first, across);
            let before: Vec<_> = rows.iter().flat_map(|&row| self.sums_after(job, stretch, row, column)).collect();
            let after = code.fold((0, terms), &before, |term, sums| {
                self.unpack(&job.columns, term, across);
                let next = sums.chunks(prims.len()).zip(&rows).flat_map(|(sums, &row)| {
                    self.unpack(&job.rows, row, term);
                    kernel.iter().for_each(|step| self.step(step));
                    let values = self.all_words(sent);
                    self.merge_leaves(prims, &ty, sums, &values)
                });
                (next.collect(), Order::Sequential)
            });
            let places =
                rows.iter().flat_map(|&row| job.sums.places(code, sums_line(code, code.add(stretch, 1), row), column));
            places.zip(after).for_each(|((_, cell, place), sum)| code.store(place, cell, sum));
        });
    }

    /// Runs the rest of each cell's body.
    fn finish_block(&mut self, job: &Job<'_, 'a>, rows: Part, columns: Part, base: Value) {
        let (code, &Cells { space, extents, body, row: cell, .. }) = (self.code, job.cells);
        let (results, mark) = (&job.contraction.collect.results, self.top());
        let stretches = code.div_ceil(job.terms.count, STRETCH);
        code.each((0, rows.count), Order::Sequential, |row| {
            self.arrive(&space[0], &extents[0], code.add(rows.first, row));
            let base = cell.skip(code, base, code.mul(code.add(rows.first, row), extents[1].count));
            let is_simple =
                body.steps.iter().all(|step| step.results == *results || is_local(step) && step.op.blocks().is_empty());
            code.each((0, columns.count), if is_simple { Order::Independent } else { Order::Sequential }, |column| {
                let position = code.add(columns.first, column);
                self.arrive(&space[1], &extents[1], position);
                let words = [vec![code.lt(0, stretches)], self.sums_after(job, stretches, row, column)].concat();
                self.scope.settled = results.iter().zip(words).map(|(&reg, word)| (reg, vec![word])).collect();
                cell.store(code, cell.item(base, position), &self.frame(body, mark));
                self.scope.settled.clear();
            });
        });
    }
}

fn sums_line(code: &Builder, stretches: Value, row: Value) -> Value {
    code.add(code.mul(row, 2), code.and(stretches, 1))
}
