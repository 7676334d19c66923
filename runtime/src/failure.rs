//! The record of why a run failed. It owns its values, so it outlives the run's memory.

use crate::{Shape, Slice};

#[derive(Clone, Debug)]
pub struct Failure {
    pub reason: Reason,
    /// The places that it passed through, innermost first: at most [`Failure::MOST_NOTES`], half from each end.
    pub notes: Vec<Note>,
    /// How many more it passed through, between the two halves.
    pub omitted: usize,
}

#[derive(Clone, Debug)]
pub enum Reason {
    Undefined {
        site: usize,
        values: Row,
    },
    Replay {
        site: usize,
        number: i64,
    },
    /// `members` holds at most [`Failure::MOST_MEMBERS`] of the `count`, in the order in which they were reached.
    Cycle {
        system: usize,
        error: CycleError,
        members: Vec<Element>,
        count: usize,
    },
    /// A request for this many bytes was over the budget, or the system refused it.
    Memory {
        requested: usize,
    },
    /// Recursion used up the budget.
    Stack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CycleError {
    NoStart,
    Repeats,
    /// It outlasted this many rounds.
    RoundLimit(u64),
}

#[derive(Clone, Debug)]
pub struct Element {
    pub equation: usize,
    pub key: Row,
}

#[derive(Clone, Debug)]
pub struct Note {
    pub site: usize,
    pub values: Row,
    /// The address of the row's shape, until its tuples are copied. Most notes of a deep recursion never get that far.
    unsettled: Option<usize>,
}

/// A copy of a row and of what it reaches, for a message. Very long tuples are cut short. It is `Send` and `Sync`.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// The row, and then each tuple.
    blocks: std::sync::Arc<Vec<Vec<u64>>>,
}

impl Failure {
    pub const MOST_NOTES: usize = 32;
    pub const MOST_MEMBERS: usize = 64;

    pub(crate) fn new(reason: Reason) -> Failure {
        Failure { reason, notes: Vec::new(), omitted: 0 }
    }

    /// # Safety
    /// There is a row of the shape, if any, at `row`. What it reaches lasts until the next [`Failure::settle`].
    pub(crate) unsafe fn note(&mut self, site: usize, row: *const u8, shape: Option<&Shape>) {
        if self.notes.len() == Failure::MOST_NOTES {
            self.notes.remove(Failure::MOST_NOTES / 2);
            self.omitted += 1;
        }
        // SAFETY: the caller's promise.
        let values = unsafe { Row::shallow(row, shape) };
        self.notes.push(Note { site, values, unsettled: shape.map(|shape| std::ptr::from_ref(shape) as usize) });
    }

    /// Copies the tuples that the notes reach. It comes before anything frees memory that generated code has seen.
    pub(crate) fn settle(&mut self) {
        for note in &mut self.notes {
            if let Some(shape) = note.unsettled.take() {
                // SAFETY: shapes outlive the run, and the caller of `note` promised that the tuples last until now.
                note.values = unsafe { Row::copy(note.values.address(), Some(&*(shape as *const Shape))) };
            }
        }
    }
}

impl Row {
    /// How many elements each tuple in the row may keep, counting those of the tuples inside it.
    const MOST_ELEMENTS: usize = 1 << 14;

    /// Where the row lies, for as long as this or a clone of it lives.
    pub fn address(&self) -> *const u8 {
        self.blocks.first().map_or(Slice::EMPTY.start, |row| row.as_ptr().cast())
    }

    /// # Safety
    /// There is a row of the shape, if any, at `row`.
    pub(crate) unsafe fn copy(row: *const u8, shape: Option<&Shape>) -> Row {
        let mut blocks = Vec::new();
        if let Some(shape) = shape {
            // SAFETY: the copy is a row of the same shape, whose tuples are still the original's.
            unsafe {
                for (tuple, element) in shape.tuples(copy_bytes(row, shape.size, &mut blocks)) {
                    copy_tuple(&mut *tuple, element, &mut { Row::MOST_ELEMENTS }, &mut blocks);
                }
            }
        }
        Row { blocks: blocks.into() }
    }

    unsafe fn shallow(row: *const u8, shape: Option<&Shape>) -> Row {
        let mut blocks = Vec::new();
        // SAFETY: the caller has a row of the shape, if any, at `row`.
        unsafe { copy_bytes(row, shape.map_or(0, Shape::size), &mut blocks) };
        Row { blocks: blocks.into() }
    }
}

unsafe fn copy_bytes(from: *const u8, bytes: usize, blocks: &mut Vec<Vec<u64>>) -> *mut u8 {
    let copy = blocks.push_mut(vec![0; bytes.div_ceil(8)]).as_mut_ptr().cast::<u8>();
    if bytes > 0 {
        // SAFETY: the caller has this many bytes at `from`, and the new block has room for them.
        unsafe { copy.copy_from_nonoverlapping(from, bytes) };
    }
    copy
}

unsafe fn copy_tuple(tuple: &mut Slice, element: &Shape, allowance: &mut usize, blocks: &mut Vec<Vec<u64>>) {
    // SAFETY: the caller's tuple is live, and each row of its copy is one of `element`.
    unsafe {
        tuple.length = tuple.length.min(*allowance);
        tuple.start = copy_bytes(tuple.start, tuple.bytes(element), blocks);
        for (index, row) in tuple.rows(element).enumerate() {
            if *allowance == 0 {
                tuple.length = index;
                break;
            }
            *allowance -= 1;
            element.tuples(row).for_each(|(inner, shape)| copy_tuple(&mut *inner, shape, allowance, blocks));
        }
    }
}
