//! A table that is kept whole but read only here and there, as by a traceback, is an *archive*: the diagonals of each
//! strip, one after another, as the array computed them. Nothing is copied, and a read pays to find its cell.

use crystal_loops::{Cell, Value};
use crystal_machine::{Atom, Kind, Op, Program, Reg, Replay, TableId, Wavefront};
use rustc_hash::FxHashMap;

use crate::builder::item;
use crate::facts::Facts;
use crate::lower::Lowerer;
use crate::lower::interior::is_local;
use crate::words::cell_bytes;

/// The wavefront that fills each archive.
pub type Archives<'a> = FxHashMap<TableId, &'a Wavefront>;

/// The words of an archive, after an origin for each leaf.
pub struct Layout {
    /// The indices of the first row and column.
    firsts: [Value; 2],
    pub height: Value,
    /// In cells, from one diagonal to the next and from one strip to the next.
    pub line: Value,
    pub strip: Value,
}

impl Layout {
    pub const WORDS: usize = 5;

    /// Gives the origins too. Each is where row 0 lies in the first strip's first beat.
    pub fn of(words: &[Value]) -> (&[Value], Layout) {
        let (origins, &[row, column, height, line, strip]) = words.split_last_chunk().expect("an archive has a layout");
        (origins, Layout { firsts: [row, column], height, line, strip })
    }
}

pub fn find_archives<'a>(program: &'a Program, facts: &Facts) -> Archives<'a> {
    let id = |reg: Reg| if let Kind::Table(id) = program[reg].kind { Some(id) } else { None };
    let (mut wavefronts, mut regular) = (Vec::new(), FxHashMap::<_, usize>::default());
    let mut count_regular = |op: &Op, sign: isize| {
        let is_index = |&atom: &Atom| facts.as_offset(atom).is_some_and(|(reg, _)| facts.indices.contains(&reg));
        let table = match op {
            Op::Get { table, index, .. } if index.iter().any(is_index) => table,
            Op::Put { table, .. } | Op::Row { table, .. } => table,
            _ => return,
        };
        let count = regular.entry(id(*table)).or_default();
        *count = count.wrapping_add_signed(sign);
    };
    for proc in program.reachable() {
        program[proc].body.walk(&mut |step| {
            count_regular(&step.op, 1);
            if let Op::Wavefront(wavefront) = &step.op
                && let Some(systolic) = &wavefront.systolic
            {
                let is_own = |op: &Op| op.uses().any(|reg| systolic.tables.contains(&reg));
                wavefront.body.walk(&mut |step| {
                    if is_own(&step.op) {
                        count_regular(&step.op, -1)
                    }
                });
                wavefronts.push((&**wavefront, &systolic.tables));
            }
        });
    }
    let suits = |wavefront: &Wavefront, table: Reg| {
        let Some(Op::Allocate { low, high, window: None, .. }) = facts.definitions.get(&table).map(|step| &step.op)
        else {
            return false;
        };
        let axes = [wavefront.rows, wavefront.columns];
        let is_filled = axes.iter().zip(low.iter().zip(high)).all(|(axis, (&low, &high))| {
            !axis.low.strict && !axis.high.strict && (axis.low.value, axis.high.value) == (low, high)
        });
        let fillers = wavefronts.iter().filter(|(_, tables)| tables.iter().any(|&other| id(other) == id(table)));
        is_filled && fillers.count() == 1 && regular.get(&id(table)).is_none_or(|&uses| uses == 0)
    };
    let fit = wavefronts.iter().filter(|(wavefront, tables)| {
        !wavefront.body.any(|step| !is_local(step)) && tables.iter().all(|&table| suits(wavefront, table))
    });
    fit.flat_map(|&(wavefront, tables)| tables.iter().filter_map(move |&table| Some((id(table)?, wavefront)))).collect()
}

fn reach(wavefront: &Wavefront) -> [usize; 2] {
    wavefront.systolic.as_ref().map_or([0; 2], |systolic| systolic.reach.map(|reach| reach as usize))
}

impl<'a> Lowerer<'a> {
    pub(in crate::lower) fn archive(&self, table: Reg) -> Option<&'a Wavefront> {
        self.archives.get(&self.table_id(table)).copied()
    }

    /// Each line has room for the rows before its strip, and each strip for the diagonals before its first beat.
    pub(in crate::lower) fn allocate_archive(
        &mut self,
        table: Reg,
        wavefront: &Wavefront,
        too_large: &Replay,
    ) -> Vec<Value> {
        let (code, [back, across]) = (self.code, reach(wavefront));
        let [rows, columns] = [&wavefront.rows, &wavefront.columns].map(|axis| self.extent(axis));
        let [grains, threads] = self.sharing(self.times(self.times(code.value(1.0), rows.count), columns.count));
        let height =
            code.size(sizing!(archive_height), &[grains, threads, rows.count, columns.count, code.value(back)]);
        let (line, lines) = (code.add(height, back), code.add(code.add(height, columns.count), 2 * back + across));
        let strip = code.saturating_mul(line, lines);
        let total = code.saturating_mul(strip, code.div_ceil(rows.count, height));
        let origins = self.diagonal_cells(table).into_iter().map(cell_bytes).map(|size| {
            let on_failure = code.effects(|| self.record_replay(too_large));
            code.add(
                self.allocate_or(total, size, on_failure),
                code.mul(code.add(code.mul(line, back + across), back), size),
            )
        });
        origins.chain([rows.first, columns.first, height, line, strip]).collect()
    }

    pub(in crate::lower) fn get_archived(&mut self, table: Reg, wavefront: &Wavefront, index: &[Atom]) -> Vec<Value> {
        let (code, words, index) = (self.code, self.words(table), self.all_words(index));
        let (origins, Layout { firsts, height, line, strip }) = Layout::of(&words);
        let [row, column] = [(0, wavefront.rows.down), (1, wavefront.columns.down)].map(|(axis, down)| {
            if down { code.sub(firsts[axis], index[axis]) } else { code.sub(index[axis], firsts[axis]) }
        });
        let strips = code.div(row, height);
        let row = code.sub(row, code.mul(strips, height));
        let beat = code.add(code.add(row, column), reach(wavefront)[0]);
        let cells = code.add(code.add(code.mul(strips, strip), code.mul(beat, line)), row);
        let place = |(&origin, cell): (&Value, Cell)| (item(origin, cells, cell_bytes(cell)), cell);
        let places: Vec<_> = origins.iter().zip(self.diagonal_cells(table)).map(place).collect();
        places.into_iter().map(|(place, cell)| self.unbiased(table, code.load(place, cell))).collect()
    }
}
