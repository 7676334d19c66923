//! Lazy constants and systems on demand. Their slots lie in the native frame of the block that opens them.
//!
//! To open a lazy slot, store 0 as its state and the worker's innermost slot as its outer one, and make it the
//! innermost. When the block ends, call [`close_slots`]; or, if all its slots' states are still 0, just make the first
//! one's outer slot the innermost again. A lazy slot whose results are all scalars needs only the state, and no closing.
//!
//! A finished element of an equation with int indices can be read inline, with acquire loads where marked `*`:
//! ```text
//! view = *(*(slot + VIEWS) + 8 * equation)
//! place = 0;  for each axis: offset = index - low, wrapping; unless 0 <= offset < extent, call `read`;
//!                            place = place * extent + offset
//! cell = cells + place * cell_size(value);  unless *cell = READY, call `read`;  the value's row is at cell + 8
//! ```

use std::mem::{MaybeUninit, offset_of};

pub use crate::slot::Slot;
pub use crate::table::{SystemSlot, cell_size};
use crate::worker::checked;
use crate::{Shape, System, Worker, lazy, slot, table};

/// The state of a lazy slot, or of a cell, that has its value.
pub const READY: i64 = slot::READY as i64;

/// The sizes of slots, and the offsets of the words that generated code uses.
pub mod slot_layout {
    use super::*;

    pub const LAZY_SIZE: u32 = size_of::<Slot>() as u32;
    pub const SYSTEM_SIZE: u32 = size_of::<SystemSlot>() as u32;
    /// In either kind of slot. It stays 0 until something is computed.
    pub const STATE: i32 = offset_of!(Slot, state) as i32;
    /// In either kind of slot.
    pub const OUTER: i32 = offset_of!(Slot, outer) as i32;
    /// In a system's slot.
    pub const VIEWS: i32 = offset_of!(SystemSlot, views) as i32;
    /// In a view.
    pub const VIEW_CELLS: i32 = 0;
    /// In a view: the low index and the extent of each axis in turn.
    pub const VIEW_AXES: i32 = 8;
}

/// `(worker, environment, results)`. It closes the slots that it opens, and may leave anything on the hyper-stack.
pub type Thunk = unsafe extern "C" fn(&mut Worker, *mut u8, *mut u8) -> bool;

/// For when an acquire load of the slot's state is not [`READY`]: has the thunk store the row at `results`, on just
/// one of the workers that ask. What the row reaches lasts until the slot closes. A null `shape` means that the row has
/// raw addresses: all that the thunk left on the hyper-stack then lasts, and stays where it is.
pub unsafe extern "C" fn force(
    worker: &mut Worker,
    slot: &Slot,
    thunk: Thunk,
    environment: *mut u8,
    results: *mut u8,
    shape: Option<&Shape>,
) -> bool {
    // SAFETY: the module's contract.
    unsafe { lazy::force(worker, slot, results, shape, |worker| checked(thunk(worker, environment, results))).is_err() }
}

/// Opens a system's slot and makes it the innermost. Its entries will be given `environment`.
pub extern "C" fn open_system(
    worker: &mut Worker,
    slot: &mut MaybeUninit<SystemSlot>,
    system: &System,
    environment: *mut u8,
) {
    worker.slots = std::ptr::from_ref(slot.write(SystemSlot::new(worker.slots, system, environment))).cast();
}

/// Stores at `value` the element whose indices are the row at `key`, computing it if need be. Its tuples last until
/// the slot closes. This checks the native stack, so the system's entries need not.
pub unsafe extern "C" fn read(
    worker: &mut Worker,
    slot: &SystemSlot,
    equation: usize,
    key: *const u8,
    value: *mut u8,
) -> bool {
    // SAFETY: the module's contract.
    unsafe { table::read(worker, slot, equation, key, value).is_err() }
}

/// Closes the slots from the innermost to `first`. Whatever the row at `results` reaches in them is copied to the
/// hyper-stack, updating the row. `mark` is the top from before `first` opened, and its frame stays open. `shape` is
/// null if there are no results.
pub unsafe extern "C" fn close_slots(
    worker: &mut Worker,
    first: &Slot,
    mark: usize,
    results: *mut u8,
    shape: Option<&Shape>,
) -> bool {
    // SAFETY: the module's contract.
    let closed = unsafe { slot::close(worker, first, mark, results, shape) };
    worker.recorded(closed).is_err()
}
