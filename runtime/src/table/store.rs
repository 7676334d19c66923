//! The cells of one equation.
//!
//! They start in a hash table. If the equation has bounds, they move to a dense array as soon as enough of its box has
//! been asked for, which for a small box is at once. So memory follows demand, however large the box.

use std::alloc::Layout;
use std::hash::Hasher;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use allocator_api2::alloc::Allocator;
use hashbrown::HashTable;
use rustc_hash::FxHasher;

use super::Equation;
use crate::Shape;
use crate::memory::{Exhausted, Grow, Heap, List, Pile};
use crate::shape::{Kind, Leaf};
use crate::slot::{EMPTY, READY};

/// The distance from one dense cell to the next: a word of state, and then the value.
pub fn cell_size(value: &Shape) -> usize {
    size_of::<usize>() + value.size.next_multiple_of(8)
}

/// The address of a cell, which lasts as long as its store. In the hash table, the key follows the value.
#[derive(Clone, Copy)]
pub(super) struct Cell(*mut u8);

#[derive(Clone, Copy)]
pub(super) enum Status {
    Empty,
    Ready,
    /// Its place among the open elements.
    Open(usize),
    /// The same for a member of a cycle, when the cell holds its value of the round before.
    Standing(usize),
}

impl Cell {
    fn state<'a>(self) -> &'a AtomicUsize {
        // SAFETY: every cell starts with its state. Other workers only ever load it.
        unsafe { &*self.0.cast() }
    }

    pub fn status(self) -> Status {
        match self.state().load(Relaxed) {
            EMPTY => Status::Empty,
            READY => Status::Ready,
            state if state % 2 == 0 => Status::Open(state / 2 - 1),
            state => Status::Standing(state / 2 - 1),
        }
    }

    pub fn set(self, status: Status) {
        let state = match status {
            Status::Empty => EMPTY,
            Status::Ready => READY,
            Status::Open(node) => 2 * (node + 1),
            Status::Standing(node) => 2 * (node + 1) + 1,
        };
        self.state().store(state, Release);
    }

    pub fn value(self) -> *mut u8 {
        self.0.wrapping_add(size_of::<usize>())
    }

    fn key(self, equation: &Equation) -> *mut u8 {
        self.0.wrapping_add(cell_size(&equation.value))
    }
}

pub(super) struct Store {
    /// With each cell, the hash of its key.
    hashed: HashTable<(u64, Cell), Heap>,
    /// Whether the bounds are still to be computed.
    pub wants_bounds: bool,
    dense: Option<Dense>,
}

struct Dense {
    /// As [`crate::abi::slot_layout`] describes it. The address of the cells is 0 until they are allocated.
    view: List<i64>,
    layout: Layout,
    /// How many hashed cells make it worth allocating.
    threshold: usize,
}

impl Dense {
    /// A box of this many cells costs about as much to clear as a few cells cost to hash.
    const SMALL: usize = 1024;
    /// A hashed cell takes about four times the memory of a dense one, and much more than four times as long.
    const SPARSEST: usize = 16;

    /// # Safety
    /// `key` is a row of one int for each axis.
    #[inline]
    unsafe fn cell(&self, key: *const u8, equation: &Equation) -> Option<Cell> {
        let (&cells, axes) = self.view.split_first().filter(|(cells, _)| **cells != 0)?;
        let mut place = 0;
        for (axis, &[low, extent]) in axes.as_chunks().0.iter().enumerate() {
            // SAFETY: the caller's promise.
            let offset = unsafe { *key.cast::<i64>().add(axis) }.wrapping_sub(low) as usize;
            if offset >= extent as usize {
                return None;
            }
            place = place * extent as usize + offset;
        }
        Some(Cell((cells as usize + place * cell_size(&equation.value)) as *mut u8))
    }
}

impl Drop for Dense {
    fn drop(&mut self) {
        if let Some(cells) = std::ptr::NonNull::new(self.view[0] as *mut u8) {
            // SAFETY: `densify` allocated them with this layout.
            unsafe { Heap.deallocate(cells, self.layout) };
        }
    }
}

impl Store {
    pub fn new(equation: &Equation) -> Store {
        let ints = equation.key.leaves.iter().all(|leaf| matches!(leaf.kind, Kind::Int));
        let wants_bounds = ints && equation.bounds.is_some();
        Store { hashed: HashTable::new_in(Heap), wants_bounds, dense: None }
    }

    /// Takes the least and greatest value of each index. An empty or an absurd box is ignored.
    pub fn set_bounds(&mut self, bounds: &[[i64; 2]], equation: &Equation) -> Option<()> {
        let (mut view, mut count) = (List::gather(std::iter::repeat_n(0, 1 + 2 * bounds.len())).ok()?, 1usize);
        for (&[low, high], axis) in bounds.iter().zip(view[1..].as_chunks_mut().0) {
            let extent = high.checked_sub(low)?.checked_add(1).filter(|&extent| extent > 0)?;
            count = count.checked_mul(extent as usize)?;
            *axis = [low, extent];
        }
        let layout =
            Layout::from_size_align(count.checked_mul(cell_size(&equation.value))?, align_of::<usize>()).ok()?;
        self.dense = Some(Dense { view, layout, threshold: count.saturating_sub(Dense::SMALL) / Dense::SPARSEST });
        Some(())
    }

    pub fn should_densify(&self) -> bool {
        self.dense.as_ref().is_some_and(|dense| self.hashed.len() >= dense.threshold)
    }

    /// Gives the new view, unless there is no memory for it. `moved` is told of each open element's new cell.
    pub fn densify(&mut self, equation: &Equation, mut moved: impl FnMut(usize, Cell)) -> Option<*mut i64> {
        let dense = self.dense.as_mut()?;
        dense.threshold = usize::MAX;
        dense.view[0] = Heap.allocate_zeroed(dense.layout).ok()?.addr().get() as i64;
        self.hashed.retain(|&mut (_, old)| {
            // SAFETY: an equation with bounds has int keys.
            let Some(new) = (unsafe { dense.cell(old.key(equation), equation) }) else { return true };
            // SAFETY: both cells have room for a value.
            unsafe { equation.value.copy_row(old.value(), new.value()) };
            if let Status::Open(node) | Status::Standing(node) = old.status() {
                moved(node, new);
            }
            new.set(old.status());
            false
        });
        if self.hashed.is_empty() {
            self.hashed = HashTable::new_in(Heap);
        }
        Some(dense.view.as_mut_ptr())
    }

    /// # Safety
    /// There is a key of the equation at `key`.
    #[inline]
    pub unsafe fn dense_cell(&self, key: *const u8, equation: &Equation) -> Option<Cell> {
        // SAFETY: an equation with bounds has int keys.
        unsafe { self.dense.as_ref()?.cell(key, equation) }
    }

    /// Finds or adds a cell, and gives it with the table's own copy of the key. `0.0` and `-0.0` are different keys,
    /// as a right side can tell them apart.
    ///
    /// # Safety
    /// There is a key of the equation at `key`.
    pub unsafe fn hashed_cell(
        &mut self,
        key: *const u8,
        equation: &Equation,
        pile: &mut Pile,
    ) -> Result<(Cell, *const u8), Exhausted> {
        let shape = &equation.key;
        // SAFETY: the caller's promise; a hashed cell has room for a key, and gets one before it enters the table.
        unsafe {
            let hash = hash(key, shape);
            let same = |&(other, cell): &(u64, Cell)| {
                let held = cell.key(equation);
                other == hash && shape.order(key, held).is_eq() && shape.same_bits(key, held)
            };
            if let Some(&(_, cell)) = self.hashed.find(hash, same) {
                return Ok((cell, cell.key(equation)));
            }
            self.hashed.try_reserve(1, |entry| entry.0).map_err(|_| Exhausted(2 * self.hashed.allocation_size()))?;
            let cell = Cell(pile.allocate(cell_size(&equation.value) + shape.size)?);
            cell.0.cast::<usize>().write(EMPTY);
            shape.copy_row(key, cell.key(equation));
            pile.adopt(cell.key(equation), shape)?;
            self.hashed.insert_unique(hash, (hash, cell), |entry| entry.0);
            Ok((cell, cell.key(equation)))
        }
    }
}

/// Keys that differ only in the low bits of their last int get neighbouring places, and so share cache lines.
///
/// # Safety
/// There is a row of this shape at `key`.
#[inline]
unsafe fn hash(key: *const u8, shape: &Shape) -> u64 {
    const NEIGHBOURS: u64 = 4;
    /// The table takes its place from the low bits of a hash, and its tag from the top seven.
    const NEXT: u64 = 1 << 57 | 1;
    let mut hasher = FxHasher::default();
    // SAFETY: the row has each leaf.
    unsafe {
        let Some((Leaf { offset, kind: Kind::Int }, earlier)) = shape.leaves.split_last() else {
            shape.leaves.iter().for_each(|leaf| leaf.hash(key, &mut hasher));
            return hasher.finish();
        };
        earlier.iter().for_each(|leaf| leaf.hash(key, &mut hasher));
        let last = *key.add(*offset).cast::<u64>();
        hasher.write_u64(last / NEIGHBOURS);
        hasher.finish().wrapping_add(last % NEIGHBOURS * NEXT)
    }
}
