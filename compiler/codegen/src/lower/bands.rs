//! Along a row of a wavefront each cell waits for the last. So a *band* of rows moves together, each one column behind
//! the row before, and their waits overlap. A cell's west and north are then those of the trip before, in registers.
//!
//! ```text
//!   b b b i i i i i b b      i: the interior, one cell of each row on each trip
//!   b b i i i i i b b b      b: the border, row by row
//!   b i i i i i b b b b
//! ```

use crystal_loops::{Order, Value};
use crystal_machine::{Atom, Axis, Block, Op, Reg, Route, Step, Wavefront};

use super::Lowerer;
use super::axes::{Extent, Positions};
use super::interior::{Dependence, Settled, Settlement, is_local, size};
use super::tasks::Division;
use crate::builder::Builder;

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

        let run = |this: &mut Self, front: Value, lag: usize, settled: &Settlement| {
            arrive(this, code.value(lag));
            this.processor(code.sub(front, lag), &columns, body, Some(settled), mark);
        };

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
            let fronts = (low, code.select(is_first, high, low));
            let Some(flow) = Flow::find(this, wavefront, &settlements[0]) else {
                return this.around(fronts, body, Order::Sequential, |this, front| {
                    (0..BAND_ROWS).for_each(|lag| run(this, front, lag, &settlements[lag]));
                });
            };
            let ports = this.ports_of([body]);
            let entered = this.arm(&ports, |this| {
                let west = (0..BAND_ROWS).flat_map(|lag| {
                    arrive(this, code.value(lag));
                    this.arrive(&wavefront.columns, &extents[1], code.sub(low, lag + 1));
                    this.get(flow.table, flow.index, &Route::General)
                });
                let west: Vec<_> = west.collect();
                this.carrying(fronts, &west, &ports, Order::Sequential, |this, front, before| {
                    let before: Vec<_> = before.chunks(flow.values.len()).collect();
                    let cell = |lag: usize| {
                        let mut settled = settlements[lag].clone();
                        for &(results, rows_back) in flow.reads.iter().filter(|read| read.1 <= lag) {
                            let words = before[lag - rows_back].iter().map(|&word| Settled::Fixed(vec![word]));
                            settled.extend(results.iter().copied().zip(words));
                        }
                        run(this, front, lag, &settled);
                        this.all_words(flow.values)
                    };
                    (0..BAND_ROWS).flat_map(cell).collect()
                });
                Vec::new()
            });
            let skipped = Builder::giving(&this.port_state(&ports));
            this.resume_ports(&ports, code.branch(code.lt(fronts.0, fronts.1), entered, skipped));
        });
    }
}

/// The one `Put` that each cell of the interior makes, and the reads of it by the next cells.
struct Flow<'a> {
    table: Reg,
    index: &'a [Atom],
    values: &'a [Atom],
    /// The results of each read of the west or the north, with how many rows back that is. There is one of the west.
    reads: Vec<(&'a [Reg], usize)>,
}

impl<'a> Flow<'a> {
    fn find(
        lowerer: &Lowerer,
        Wavefront { rows, columns, body, .. }: &'a Wavefront,
        settled: &Settlement,
    ) -> Option<Flow<'a>> {
        let mut path = Vec::new();
        follow(lowerer.code, body, settled, &mut path);
        let mut puts = 0;
        body.walk(&mut |step| puts += usize::from(matches!(step.op, Op::Put { .. })));
        let (&table, index, values) = path.iter().find_map(|step| match &step.op {
            Op::Put { table, index, values } if puts == 1 && !values.is_empty() => Some((table, index, values)),
            _ => None,
        })?;
        let visible = lowerer.program.free_regs(body);
        let back_along = |axis: &Axis| {
            let offset = |&atom: &Atom| {
                if atom != axis.index.into() {
                    0
                } else if axis.down {
                    1
                } else {
                    -1
                }
            };
            Some(Route::Shift(index.iter().map(offset).collect())).filter(|_| index.contains(&axis.index.into()))
        };
        let routes = [back_along(columns)?, back_along(rows)?];
        let read = |step: &&'a Step| match &step.op {
            Op::Get { table: from, route, .. } if *from == table => {
                Some((&step.results[..], routes.iter().position(|back| back == route)?))
            }
            _ => None,
        };
        let reads: Vec<_> = path.iter().filter_map(read).collect();
        let is_known = index.iter().all(|atom| atom.reg().is_none_or(|reg| visible.contains(&reg)));
        (is_known && reads.iter().any(|read| read.1 == 0)).then_some(Flow { table, index, values, reads })
    }
}

/// The steps that every processor of an interior runs.
fn follow<'a>(code: &Builder, block: &'a Block, settled: &Settlement, path: &mut Vec<&'a Step>) {
    for step in &block.steps {
        if let Op::If { condition: Atom::Reg(condition), then, otherwise } = &step.op
            && let Some(Settled::Fixed(words)) = settled.get(condition)
            && let Some(holds) = code.known(words[0])
        {
            follow(code, if holds != 0 { then } else { otherwise }, settled, path);
        }
        path.push(step);
    }
}
