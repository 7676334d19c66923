//! A wavefront as a systolic array: the rows of a strip are processors, and each diagonal is one beat.
//!
//! ```text
//!             column →            Diagonal d holds the cells (r, d - r) of the strip, side by side by r, so its
//!   edge   . . . . . e . .        loop has no dependence and reads only the few diagonals before it. Those stay
//!   r = 0  . . . . d . . .        in the first-level cache. The strip's last rows go to the *edge*, from which the
//!   r = 1  . . . d . . . .        next strip takes them as its rows before 0. The tables get only the kept rows.
//!   r = 2  . . d . . . . .
//! ```

mod archive;
mod batches;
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
pub use archive::{Archives, Layout, find_archives};
pub use batches::Computed;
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
    /// Where row 0 finds each leaf of each table, at each distance in rows and in columns.
    cells: Vec<(Reg, [usize; 2], Address, Cell)>,
    /// Where row 0 finds each register that it gets from an earlier diagonal, or that is staged.
    operands: Vec<(Reg, Address, Cell)>,
}

impl Diagonals {
    /// `place` tells where row 0 finds a cell of the stream with some number.
    fn new(
        wavefront: &Wavefront,
        streams: &[Stream],
        staged: Vec<(Reg, Address, Cell)>,
        place: impl Fn(usize, [usize; 2]) -> Address,
    ) -> Diagonals {
        let mut all = Diagonals { rows: wavefront.rows.index, cells: Vec::new(), operands: staged };
        wavefront.body.walk(&mut |step| {
            let (table, distances) = match &step.op {
                Op::Get { table, route, .. } => (*table, distances(route).unwrap_or_default()),
                Op::Put { table, .. } => (*table, [0, 0]),
                _ => return,
            };
            let own = streams.iter().enumerate().filter(|(_, stream)| stream.table == table);
            let places: Vec<_> = own.map(|(number, stream)| (place(number, distances), stream.cell)).collect();
            if distances != [0, 0] {
                all.operands.extend(step.results.iter().zip(&places).map(|(&reg, &(place, cell))| (reg, place, cell)));
            }
            if !all.cells.iter().any(|known| (known.0, known.1) == (table, distances)) {
                all.cells.extend(places.into_iter().map(|(place, cell)| (table, distances, place, cell)));
            }
        });
        all
    }

    pub fn holds(&self, table: Reg) -> bool {
        self.cells.iter().any(|cell| cell.0 == table)
    }

    pub fn places(&self, table: Reg, route: &Route, row: Value) -> Option<Vec<(Address, Cell)>> {
        let wanted = (table, distances(route).filter(|_| self.holds(table))?);
        let own = self.cells.iter().filter(|cell| (cell.0, cell.1) == wanted);
        Some(own.map(|&(.., place, cell)| (Address { index: Some(row), ..place }, cell)).collect())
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
    /// Each with where the strip's first cell finds it. The last column comes first.
    staged: Vec<(Staged, Value)>,
    /// In an archive, the distance in cells from one diagonal to the next.
    line: Option<Value>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn systolic(
        &mut self,
        step: &'a Step,
        wavefront: &'a Wavefront,
        systolic: &Systolic,
        extents: [Extent; 2],
    ) {
        let (code, visible) = (self.code, self.visible(step));
        let (streams, staged) =
            (self.streams(wavefront, systolic), self.staged(wavefront, &visible, self.is_short(systolic)));
        let ([rows, columns], kept) = (extents.map(|extent| extent.count), self.word(systolic.kept_rows));
        let cells = streams.iter().flat_map(|stream| repeat_n(stream.cell, stream.depth));
        let row_bytes: usize = cells.chain(staged.iter().map(|staged| staged.cell)).map(cell_bytes).sum();
        let reach = systolic.reach[0] as usize;
        let tallest = (RESIDENT_BYTES / row_bytes.max(1)).max(reach).max(1).next_multiple_of(CACHE_LINE);
        let work = self.work(&wavefront.body, &visible);
        let most = code.select(code.lt(MOST_KEPT_ROWS_PER_STRIP, kept), MOST_KEPT_ROWS_PER_STRIP.min(tallest), tallest);
        let height = match self.layout(systolic) {
            Some(layout) => layout.height,
            None => self.strip_height(self.times(work, columns), rows, reach, most),
        };

        self.temporarily(|this| {
            let mut words = [Extent::words(&extents), vec![height, code.sub(rows, kept)]].concat();
            for &staged in &staged {
                let (extent, size) = (extents[usize::from(staged.by_column)], cell_bytes(staged.cell));
                let copy = this.allocate(extent.count, size);
                this.stage(staged, &extent, |position| {
                    item(
                        copy,
                        if staged.by_column { code.sub(code.sub(extent.count, 1), position) } else { position },
                        size,
                    )
                });
                words.push(copy);
            }
            // With this much room at each end, the edge is read and written on every beat without a test.
            let margin = code.add(height, reach);
            for size in streams.iter().flat_map(|stream| repeat_n(cell_bytes(stream.cell), stream.rows_back)) {
                words.push(
                    code.add(this.allocate(code.add(columns, code.mul(margin, 2)), size), code.mul(margin, size)),
                );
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
                    line: this.layout(systolic).map(|layout| layout.line),
                };
                this.strip(&strip, &chunk, height, tallest);
            });
        });
    }

    fn is_short(&self, systolic: &Systolic) -> bool {
        systolic.tables.iter().any(|&table| self.biases.contains_key(&self.table_id(table)))
    }

    /// Whether its body or its tables have been made for an array.
    pub(super) fn must_be_systolic(&self, systolic: &Systolic) -> bool {
        self.is_short(systolic) || systolic.tables.iter().any(|&table| self.archive(table).is_some())
    }

    /// That of the tables, if they are archives.
    fn layout(&mut self, systolic: &Systolic) -> Option<Layout> {
        let &table = systolic.tables.iter().find(|&&table| self.archive(table).is_some())?;
        Some(Layout::of(&self.words(table)).1)
    }

    fn diagonal_cells(&self, table: Reg) -> Vec<Cell> {
        let is_short = self.biases.contains_key(&self.table_id(table));
        table_cells(self.table(table)).into_iter().map(|cell| if is_short { SHORT } else { cell }).collect()
    }

    /// The value of what a diagonal holds.
    fn unbiased(&self, table: Reg, held: Value) -> Value {
        self.biases.get(&self.table_id(table)).map_or(held, |&bias| self.code.add(held, bias))
    }

    /// Stores a cell in the tables, from where each stream holds it.
    fn keep(&mut self, streams: &[Stream], index: [Value; 2], held: impl Fn(usize) -> Address) {
        let (code, mut numbers) = (self.code, 0..);
        for leaves in streams.chunk_by(|a, b| a.table == b.table) {
            let places = self.cell_places(leaves[0].table, &index);
            for ((stream, (place, cell)), number) in leaves.iter().zip(places).zip(&mut numbers) {
                code.store(place, cell, self.unbiased(stream.table, code.load(held(number), stream.cell)));
            }
        }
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
            self.diagonal_cells(table).into_iter().map(move |cell| Stream { table, cell, depth, rows_back })
        };
        systolic.tables.iter().flat_map(leaves).collect()
    }

    /// Where row 0 lies in each diagonal of each stream, on the first beat of the strip with this number.
    fn first_diagonals(&mut self, strip: &Strip, number: Value, tallest: usize) -> Vec<Value> {
        let (code, mut diagonals) = (self.code, Vec::new());
        for leaves in strip.streams.chunk_by(|a, b| a.table == b.table) {
            for (leaf, stream) in leaves.iter().enumerate() {
                let size = cell_bytes(stream.cell);
                let (first, step) = if strip.line.is_some() {
                    let words = self.words(stream.table);
                    let (origins, layout) = Layout::of(&words);
                    (
                        code.add(origins[leaf], code.mul(code.mul(number, layout.strip), size)),
                        code.mul(layout.line, -(size as i64)),
                    )
                } else {
                    let before = (stream.rows_back * size).next_multiple_of(CACHE_LINE);
                    let length = before + (tallest * size).next_multiple_of(CACHE_LINE);
                    (code.add(self.allocate(stream.depth, length), before), code.value(length))
                };
                diagonals.extend((0..stream.depth).map(|back| code.add(first, code.mul(step, back))));
            }
        }
        diagonals
    }

    /// Progress is counted in beats, from the first on which a row before the strip has a cell.
    fn strip(&mut self, strip: &Strip<'_, 'a>, chunk: &Chunk, height: Value, tallest: usize) {
        let (code, ports) = (self.code, self.ports_of([&strip.wavefront.body]));
        let diagonals = self.first_diagonals(strip, chunk.number, tallest);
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
        self.scope.diagonals = Some(diagonals(code, strip, &streams, diagonal));
        self.processors((low, high), &indices, body, Dependence::None, &|_, _| {});
        self.scope.diagonals = None;

        exchange_edges(code, strip, &streams, diagonal);
        if strip.line.is_none() {
            code.each((code.max(low, strip.first_kept), high), Order::Sequential, |row| {
                let index = [strip.extents[0].index(code, row), strip.extents[1].index(code, code.sub(diagonal, row))];
                self.keep(strip.streams, index, |number| {
                    row_place(streams[number].1[0], row, 0, streams[number].0.cell)
                });
            });
        }
        for (stream, diagonals) in &mut streams {
            let next = strip.line.map(|line| code.add(diagonals[0], code.mul(line, cell_bytes(stream.cell))));
            diagonals.rotate_right(1);
            diagonals[0] = next.unwrap_or(diagonals[0]);
        }
        streams.into_iter().flat_map(|(_, diagonals)| diagonals).collect()
    }
}

fn diagonals(code: &Builder, strip: &Strip, streams: &[(Stream, Vec<Value>)], diagonal: Value) -> Diagonals {
    let zero = code.value(0);
    let staged = strip.staged.iter().map(|&(Staged { result, cell, by_column, .. }, origin)| {
        let base = if by_column { code.sub(origin, code.mul(diagonal, cell_bytes(cell))) } else { origin };
        (result, row_place(base, zero, 0, cell), cell)
    });
    Diagonals::new(strip.wavefront, strip.streams, staged.collect(), |number, [rows, columns]| {
        let (stream, diagonals) = &streams[number];
        row_place(diagonals[rows + columns], zero, -(rows as i64), stream.cell)
    })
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
