//! The dense tables of swept equations.
//!
//! A table's words are an origin for each leaf, a stride in cells for each axis but the last, and, if it has a window,
//! the low index and the period of its first axis. An origin is where the cell at index 0 would lie, so an address is
//! a row's start, which inner loops do not change, plus the last index times the size of a cell.

use crystal_loops::{Address, Cell, Value};
use crystal_machine::{Atom, End, Kind, Reg, Replay, Route, Table, TableId};
use crystal_value::Type;

use super::Lowerer;
use super::systolic::Layout;
use crate::builder::{Builder, item};
use crate::sites::Site;
use crate::sizing;
use crate::words::{cell_bytes, cells};

pub fn word_count(table: &Table, is_archive: bool) -> usize {
    if is_archive {
        return table.leaves.len() + Layout::WORDS;
    }

    table.leaves.len() + table.rank.saturating_sub(1) + if table.windowed { 2 } else { 0 }
}

pub fn table_cells(table: &Table) -> Vec<Cell> {
    let cell = |leaf: &Type| match table.narrow {
        Some(narrow) if *leaf == Type::Int => Cell::Narrow { bits: narrow.bits },
        _ => cells(leaf)[0],
    };
    table.leaves.iter().map(cell).collect()
}

/// A stride for rows of this many cells, of which the smallest have this size.
fn padded(code: &Builder, count: Value, size: usize) -> Value {
    match code.known(count) {
        Some(count) => code.value(sizing::row_stride(count as usize, size)),
        None => code.size(sizing!(row_stride), &[count, code.value(size)]),
    }
}

/// How many steps a window keeps. With one axis every cell pays for the remainder, so that is made a mask.
fn period(code: &Builder, table: &Table, window: Value) -> Value {
    match code.known(window) {
        _ if table.rank > 1 => window,
        Some(window) => code.value(sizing::power_of_two(window as usize)),
        None => code.size(sizing!(power_of_two), &[window]),
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn table_id(&self, reg: Reg) -> TableId {
        let Kind::Table(table) = self.program[reg].kind else { unreachable!("{reg:?} is not a table") };
        table
    }

    pub(super) fn table(&self, reg: Reg) -> &'a Table {
        &self.program[self.table_id(reg)]
    }

    pub(super) fn allocate_table(
        &mut self,
        reg: Reg,
        low: &[Atom],
        high: &[Atom],
        window: Option<Atom>,
        too_large: &Replay,
    ) -> Vec<Value> {
        if let Some(wavefront) = self.archive(reg) {
            return self.allocate_archive(reg, wavefront, too_large);
        }
        let (code, table) = (self.code, self.table(reg));
        let end = |&value| End { value, strict: false };
        let mut counts: Vec<_> = low.iter().zip(high).map(|(low, high)| self.count(end(low), end(high))).collect();
        let mut lows = self.all_words(low);
        let mut window_words = Vec::new();
        if let Some(window) = window {
            let period = period(code, table, self.word(window));
            counts[0] = code.min(counts[0], period);
            window_words = vec![std::mem::replace(&mut lows[0], code.value(0)), period];
        }

        let sizes: Vec<_> = table_cells(table).into_iter().map(cell_bytes).collect();
        let smallest = sizes.iter().copied().min().unwrap_or(1);
        let (mut strides, mut total, mut bias) = (Vec::new(), code.value(1), code.value(0));
        for (axis, (&count, &low)) in counts.iter().zip(&lows).enumerate().rev() {
            if axis + 1 < table.rank {
                total = padded(code, total, smallest);
                strides.insert(0, total);
            }
            bias = code.add(bias, code.mul(low, total));
            total = code.saturating_mul(total, count);
        }
        let origins = sizes.into_iter().map(|size| {
            let on_failure = code.effects(|| self.record_replay(too_large));
            code.sub(self.allocate_or(total, size, on_failure), code.mul(bias, size))
        });
        origins.chain(strides).chain(window_words).collect()
    }

    /// Where each leaf of a cell lies.
    pub(super) fn cell_places(&mut self, reg: Reg, index: &[Value]) -> Vec<(Address, Cell)> {
        let (code, table, words) = (self.code, self.table(reg), self.words(reg));
        let (origins, rest) = words.split_at(table.leaves.len());
        let mut index = index.to_vec();
        if let (true, &[.., low, steps]) = (table.windowed, rest) {
            // Constants stay so even where the table has come through a slot.
            let known = self.facts.windows.get(&self.table_id(reg)).copied().unwrap_or_default();
            let step = code.sub(index[0], known.low.map_or(low, |low| code.value(low)));
            let period = known.steps.map_or(steps, |steps| period(code, table, code.value(steps)));
            let is_mask = table.rank == 1 || code.known(period).is_some_and(|period| period.count_ones() == 1);
            index[0] = if is_mask { code.and(step, code.sub(period, 1)) } else { code.modulo(step, period) };
        }
        let last = index.pop().unwrap_or_else(|| code.value(0));
        let row =
            index.iter().zip(rest).fold(code.value(0), |row, (&index, &stride)| code.add(row, code.mul(index, stride)));
        let place = |(&origin, cell): (&Value, Cell)| {
            (item(code.add(origin, code.mul(row, cell_bytes(cell))), last, cell_bytes(cell)), cell)
        };
        origins.iter().zip(table_cells(table)).map(place).collect()
    }

    /// The same, or where the cell lies for now if it is flowing through a systolic array.
    fn places(&mut self, table: Reg, index: &[Atom], route: &Route) -> Vec<(Address, Cell)> {
        self.scope
            .diagonals
            .as_ref()
            .and_then(|diagonals| diagonals.places(table, route, self.scope.positions[&diagonals.rows]))
            .unwrap_or_else(|| {
                let index = self.all_words(index);
                self.cell_places(table, &index)
            })
    }

    pub(super) fn get(&mut self, table: Reg, index: &[Atom], route: &Route) -> Vec<Value> {
        let is_flowing = self.scope.diagonals.as_ref().is_some_and(|diagonals| diagonals.holds(table));
        if let Some(wavefront) = self.archive(table).filter(|_| !is_flowing) {
            return self.get_archived(table, wavefront, index);
        }
        self.places(table, index, route).into_iter().map(|(address, cell)| self.code.load(address, cell)).collect()
    }

    pub(super) fn row_of(&mut self, table: Reg, index: &[Atom], length: Atom) -> Vec<Value> {
        let (code, index) = (self.code, self.all_words(index));
        let (first, _) = self.cell_places(table, &index)[0];
        let along = first.index.map_or(code.value(0), |index| code.mul(index, i64::from(first.scale)));
        vec![code.add(code.add(first.base, along), i64::from(first.offset)), self.word(length)]
    }

    pub(super) fn put(&mut self, table: Reg, index: &[Atom], values: &[Atom]) {
        let (code, words) = (self.code, self.all_words(values));
        let places = self.places(table, index, &Route::Shift(vec![0, 0]));
        for (((address, cell), word), &value) in places.into_iter().zip(words).zip(values) {
            match (cell, self.table(table).narrow) {
                (Cell::Short { .. }, _) => self.require_short(word, self.range(value)),
                (_, Some(narrow)) if self.program.ty(value) == Type::Int => {
                    self.require_within(word, self.range(value), 1 << narrow.bits, || Site::Widen(narrow.system));
                }
                _ => {}
            }
            code.store(address, cell, word);
        }
    }
}
