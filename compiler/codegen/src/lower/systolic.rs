//! A wavefront as a systolic array: the rows of a strip are processors, and each diagonal is one beat.
//!
//! ```text
//!             column →            Diagonal d holds the cells (r, d - r) of the strip, side by side by r, so its
//!   edge   . . . . . e . .        loop has no dependence and reads only the few diagonals before it. Those stay
//!   r = 0  . . . . d . . .        in the first-level cache. The strip's last rows go to the *edge*, from which the
//!   r = 1  . . . d . . . .        next strip takes them as its rows before 0. The tables get only the kept rows.
//!   r = 2  . . d . . . . .
//! ```

mod staging;

use std::iter::repeat_n;

use crystal_loops::{Address, Cell, Order, Value};
use crystal_machine::{Op, Reg, Route, Step, Systolic, Wavefront};

use super::Lowerer;
use super::axes::{Extent, Line};
use super::interior::Dependence;
use super::tables::table_cells;
use super::tasks::{Chunk, Division, Manner};
use crate::builder::{Builder, item};
use crate::shorten;
use crate::sizing::CACHE_LINE;
use crate::words::cell_bytes;
use staging::Staged;

/// The part of a 32 KiB first-level cache that diagonals and what streams past them may fill.
const RESIDENT_BYTES: usize = 24 << 10;

const SHORT: Cell = Cell::Short { limit: shorten::LIMIT as u16 };

/// Each kept row has a cache line and a page in use while its strip runs.
const MOST_KEPT_ROWS_PER_STRIP: usize = 64;

/// One leaf of one table, as it flows from diagonal to diagonal.
#[derive(Clone)]
struct Stream {
    table: Reg,
    cell: Cell,
    /// How many diagonals are in use at once.
    depth: usize,
    /// How many rows before its own a processor reads.
    rows_back: usize,
}

/// The diagonals as the processors of one beat see them.
pub struct Diagonals {
    /// The index whose position is the row.
    pub rows: Reg,
    /// For each stream, where row 0 lies in this diagonal and in each one before it.
    streams: Vec<(Stream, Vec<Value>)>,
    /// Where row 0 finds each register that it gets from an earlier diagonal, or that is staged.
    operands: Vec<(Reg, Address, Cell)>,
}

impl Diagonals {
    pub fn places(&self, table: Reg, route: &Route, row: Value) -> Option<Vec<(Address, Cell)>> {
        let [rows, columns] = distances(route)?;
        let place = |(stream, diagonals): &(Stream, Vec<Value>)| {
            (row_place(diagonals[rows + columns], row, -(rows as i64), stream.cell), stream.cell)
        };
        let places: Vec<_> = self.streams.iter().filter(|(stream, _)| stream.table == table).map(place).collect();
        (!places.is_empty()).then_some(places)
    }

    /// Loads all of a processor's operands at once. Memory is there for each, so none needs a mask.
    pub fn operands(&self, code: &Builder, row: Value) -> Vec<(Reg, Vec<Value>)> {
        let load = |&(reg, place, cell)| (reg, vec![code.load(Address { index: Some(row), ..place }, cell)]);
        self.operands.iter().map(load).collect()
    }
}

fn distances(route: &Route) -> Option<[usize; 2]> {
    let Route::Shift(offsets) = route else { return None };
    <[i64; 2]>::try_from(&offsets[..]).ok().map(|offsets| offsets.map(|offset| offset.unsigned_abs() as usize))
}

fn row_place(base: Value, row: Value, offset: i64, cell: Cell) -> Address {
    Address { offset: (offset * cell_bytes(cell) as i64) as i32, ..item(base, row, cell_bytes(cell)) }
}

/// One strip, in its task.
struct Strip<'s, 'a> {
    wavefront: &'a Wavefront,
    reach: usize,
    streams: &'s [Stream],
    /// The rows are the strip's own.
    extents: [Extent; 2],
    /// The first of its rows that is kept.
    first_kept: Value,
    /// For each stream and each of its rows back, where the edge has column 0.
    edges: &'s [Value],
    /// Each with where the strip's first cell finds it.
    staged: Vec<(Staged, Value)>,
    bias: i64,
}

impl<'a> Lowerer<'a> {
    pub(super) fn systolic(
        &mut self,
        step: &'a Step,
        wavefront: &'a Wavefront,
        systolic: &Systolic,
        extents: [Extent; 2],
    ) {
        let (code, visible, bias) = (self.code, self.visible(step), self.bias(systolic));
        let (streams, staged) = (self.streams(wavefront, systolic), self.staged(wavefront, &visible, bias.is_some()));
        let ([rows, columns], kept) = (extents.map(|extent| extent.count), self.word(systolic.kept_rows));
        let cells = streams.iter().flat_map(|stream| repeat_n(stream.cell, stream.depth));
        let row_bytes: usize = cells.chain(staged.iter().map(|staged| staged.cell)).map(cell_bytes).sum();
        let reach = systolic.reach[0] as usize;
        let tallest = (RESIDENT_BYTES / row_bytes.max(1)).max(reach).max(1).next_multiple_of(CACHE_LINE);
        let work = self.work(&wavefront.body, &visible);
        let most = code.select(code.lt(MOST_KEPT_ROWS_PER_STRIP, kept), MOST_KEPT_ROWS_PER_STRIP.min(tallest), tallest);
        let height = self.strip_height(self.times(work, columns), rows, reach, most);

        self.temporarily(|this| {
            let mut words = [Extent::words(&extents), vec![height, code.sub(rows, kept)]].concat();
            words.extend(staged.iter().map(|&staged| this.stage(staged, &extents[usize::from(staged.by_column)])));
            // With this much room at each end, the edge is read and written on every beat without a test.
            let margin = tallest + reach;
            for size in streams.iter().flat_map(|stream| repeat_n(cell_bytes(stream.cell), stream.rows_back)) {
                words.push(code.add(this.allocate(code.add(columns, 2 * margin), size), margin * size));
            }
            let (strips, ports) = (Division { count: rows, size: height }, this.ports_of([&wavefront.body]));
            this.fork(visible, &ports, strips, &words, Manner::Pipelined, |this, chunk| {
                let ((start, end), whole) = (chunk.positions, Extent::with_words(&extents, chunk.words));
                let &[_, _, _, _, height, first_kept, ref arrays @ ..] = chunk.words else {
                    unreachable!("they were passed")
                };
                let (copies, edges) = arrays.split_at(staged.len());
                let origin = |(&staged, &copy): (&Staged, &Value)| {
                    let place = if staged.by_column { code.sub(whole[1].count, 1) } else { start };
                    (staged, code.add(copy, code.mul(place, cell_bytes(staged.cell))))
                };
                let own_rows = Extent { first: whole[0].index(code, start), count: code.sub(end, start), ..whole[0] };
                let strip = Strip {
                    wavefront,
                    reach,
                    streams: &streams,
                    extents: [own_rows, whole[1]],
                    first_kept: code.sub(first_kept, start),
                    edges,
                    staged: staged.iter().zip(copies).map(origin).collect(),
                    bias: bias.unwrap_or(0),
                };
                this.strip(&strip, &chunk, height, tallest);
            });
        });
    }

    /// If the array's cells are short, how much less than their values they hold.
    pub(super) fn bias(&self, systolic: &Systolic) -> Option<i64> {
        self.biases.get(&self.table_id(*systolic.tables.first()?)).copied()
    }

    fn streams(&self, wavefront: &Wavefront, systolic: &Systolic) -> Vec<Stream> {
        let leaves = |&table: &Reg| {
            let (mut depth, mut rows_back) = (1, 0);
            wavefront.body.walk(&mut |step| match &step.op {
                Op::Get { table: read, route, .. } if *read == table => {
                    let [rows, columns] = distances(route).expect("a systolic array has only shifts");
                    (depth, rows_back) = (depth.max(rows + columns + 1), rows_back.max(rows));
                }
                _ => {}
            });
            let is_short = self.bias(systolic).is_some();
            let stream = move |cell| Stream { table, cell: if is_short { SHORT } else { cell }, depth, rows_back };
            table_cells(self.table(table)).into_iter().map(stream)
        };
        systolic.tables.iter().flat_map(leaves).collect()
    }

    /// Progress is counted in beats, from the first on which a row before the strip has a cell.
    fn strip(&mut self, strip: &Strip<'_, 'a>, chunk: &Chunk, height: Value, tallest: usize) {
        let (code, ports) = (self.code, self.ports_of([&strip.wavefront.body]));
        let mut diagonals = Vec::new();
        for stream in strip.streams {
            let size = cell_bytes(stream.cell);
            let before = (stream.rows_back * size).next_multiple_of(CACHE_LINE);
            let length = before + (tallest * size).next_multiple_of(CACHE_LINE);
            let all = self.allocate(stream.depth, length);
            diagonals.extend((0..stream.depth).map(|number| code.add(all, number * length + before)));
        }
        let early = strip.reach as i64;
        let count = code.add(code.add(strip.extents[0].count, strip.extents[1].count), early - 1);
        let tiles = Division { count, size: code.add(code.shr(height, 1), 1) };
        self.carrying(
            (code.value(0), tiles.chunks(code)),
            &diagonals,
            &ports,
            Order::Sequential,
            |this, tile, diagonals| {
                let beats = tiles.positions(code, tile);
                this.in_turn(chunk, code.add(beats.1, height), beats.1, |this| {
                    this.carrying(beats, &diagonals, &ports, Order::Sequential, |this, beat, diagonals| {
                        this.beat(strip, code.sub(beat, early), &diagonals)
                    })
                })
            },
        );
    }

    /// Computes one diagonal, and gives the diagonals as the next one sees them.
    fn beat(&mut self, strip: &Strip<'_, 'a>, diagonal: Value, mut buffers: &[Value]) -> Vec<Value> {
        let (code, [height, columns]) = (self.code, strip.extents.map(|extent| extent.count));
        let own = |stream: &Stream| (stream.clone(), buffers.split_off(..stream.depth).unwrap_or_default().to_vec());
        let mut streams: Vec<_> = strip.streams.iter().map(own).collect();

        let low = code.max(code.add(code.sub(diagonal, columns), 1), 0);
        let high = code.max(code.min(code.add(diagonal, 1), height), low);
        let Wavefront { rows, columns, body, .. } = strip.wavefront;
        let column = Line { start: strip.extents[1].index(code, diagonal), down: !columns.down };
        let indices = [(rows.index, strip.extents[0].line()), (columns.index, column)];
        self.scope.diagonals = Some(diagonals(code, strip, streams.clone(), diagonal));
        self.processors((low, high), &indices, body, Dependence::None, &|_, _| {});
        self.scope.diagonals = None;

        exchange_edges(code, strip, &streams, diagonal);
        code.each((code.max(low, strip.first_kept), high), Order::Sequential, |row| {
            let index = [strip.extents[0].index(code, row), strip.extents[1].index(code, code.sub(diagonal, row))];
            for leaves in streams.chunk_by(|a, b| a.0.table == b.0.table) {
                for ((place, cell), (stream, diagonals)) in
                    self.cell_places(leaves[0].0.table, &index).into_iter().zip(leaves)
                {
                    let held = code.load(row_place(diagonals[0], row, 0, stream.cell), stream.cell);
                    code.store(place, cell, if strip.bias == 0 { held } else { code.add(held, strip.bias) });
                }
            }
        });
        streams.iter_mut().for_each(|(_, diagonals)| diagonals.rotate_right(1));
        streams.into_iter().flat_map(|(_, diagonals)| diagonals).collect()
    }
}

fn diagonals(code: &Builder, strip: &Strip, streams: Vec<(Stream, Vec<Value>)>, diagonal: Value) -> Diagonals {
    let (zero, mut operands) = (code.value(0), Vec::new());
    for &(Staged { result, cell, by_column, .. }, origin) in &strip.staged {
        let base = if by_column { code.sub(origin, code.mul(diagonal, cell_bytes(cell))) } else { origin };
        operands.push((result, row_place(base, zero, 0, cell), cell));
    }
    let mut all = Diagonals { rows: strip.wavefront.rows.index, streams, operands };
    strip.wavefront.body.walk(&mut |step| match &step.op {
        Op::Get { table, route, .. } if distances(route) != Some([0, 0]) => {
            let places = all.places(*table, route, zero).unwrap_or_default();
            all.operands.extend(step.results.iter().zip(places).map(|(&reg, (place, cell))| (reg, place, cell)));
        }
        _ => {}
    });
    all
}

/// Takes a diagonal's cells before row 0 from the edge, and leaves those of its last rows there.
fn exchange_edges(code: &Builder, strip: &Strip, streams: &[(Stream, Vec<Value>)], diagonal: Value) {
    let (zero, height) = (code.value(0), strip.extents[0].count);
    let rows = streams
        .iter()
        .flat_map(|(stream, diagonals)| (1..=stream.rows_back).map(|back| (stream.cell, diagonals[0], back as i64)));
    let copy = |cell, from, to| code.store(to, cell, code.load(from, cell));
    rows.clone().zip(strip.edges).for_each(|((cell, own, back), &edge)| {
        copy(cell, row_place(edge, diagonal, back, cell), row_place(own, zero, -back, cell));
    });
    rows.zip(strip.edges).for_each(|((cell, own, back), &edge)| {
        copy(cell, row_place(own, height, -back, cell), row_place(edge, code.sub(diagonal, height), back, cell));
    });
}
