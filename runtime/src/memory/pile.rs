//! Heap memory that is handed out piece by piece, never moves, and is freed all at once.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use allocator_api2::alloc::Allocator;

use super::{Age, Copier, Exhausted, HUGE_PAGE, Heap, OVERREAD, Owned};
use crate::Shape;

#[derive(Default)]
pub(crate) struct Pile {
    last: Option<NonNull<Header>>,
    /// How much of the last block is taken, its header included.
    used: usize,
}

/// Starts each block.
#[derive(Clone, Copy)]
struct Header {
    earlier: Option<NonNull<Header>>,
    size: usize,
}

impl Pile {
    const LARGEST_STEP: usize = 4 * HUGE_PAGE - OVERREAD;

    /// Uninitialised room that is aligned for words.
    #[inline]
    pub fn allocate(&mut self, bytes: usize) -> Result<*mut u8, Exhausted> {
        let bytes = bytes.next_multiple_of(8);
        let block = match self.headers().next() {
            Some((block, header)) if bytes <= header.size - self.used => block,
            last => self.add_block(bytes, last.map_or(0, |(_, header)| header.size))?,
        };
        self.used += bytes;
        Ok(block.as_ptr().cast::<u8>().wrapping_add(self.used - bytes))
    }

    /// Copies a row and all that it reaches.
    ///
    /// # Safety
    /// There is a row of this shape at `row`.
    pub unsafe fn keep(&mut self, row: *const u8, shape: &Shape) -> Result<*mut u8, Exhausted> {
        let copy = self.allocate(shape.size)?;
        // SAFETY: the caller's promise, and the copy has just been given room.
        unsafe {
            shape.copy_row(row, copy);
            self.adopt(copy, shape).map(|()| copy)
        }
    }

    /// Copies all that a row reaches, and updates the row.
    ///
    /// # Safety
    /// There is a row of this shape at `row`, which no other worker can see.
    #[inline]
    pub unsafe fn adopt(&mut self, row: *mut u8, shape: &Shape) -> Result<(), Exhausted> {
        // SAFETY: the caller's promise.
        unsafe { Copier::new(|_| Age::Doomed, |bytes| self.allocate(bytes)).rescue(row, shape) }
    }

    fn add_block(&mut self, bytes: usize, last_size: usize) -> Result<NonNull<Header>, Exhausted> {
        let size = (bytes + size_of::<Header>()).max((2 * last_size).min(Pile::LARGEST_STEP));
        let layout = Layout::from_size_align(size, align_of::<Header>()).map_err(|_| Exhausted(size))?;
        let block = Heap.allocate(layout).map_err(|_| Exhausted(size))?.cast();
        // SAFETY: the block has room for a header.
        unsafe { block.write(Header { earlier: self.last, size }) };
        (self.last, self.used) = (Some(block), size_of::<Header>());
        Ok(block)
    }

    /// Each header is read before its block is given, so the block may be freed at once.
    fn headers(&self) -> impl Iterator<Item = (NonNull<Header>, Header)> + use<> {
        // SAFETY: `add_block` wrote the header of each block in the chain.
        let read = |block: NonNull<Header>| (block, unsafe { block.read() });
        std::iter::successors(self.last.map(read), move |(_, header)| header.earlier.map(read))
    }

    pub fn addresses(&self) -> impl Iterator<Item = Range<usize>> {
        self.headers().map(|(block, header)| block.addr().get()..block.addr().get() + header.size)
    }
}

impl Drop for Pile {
    fn drop(&mut self) {
        for (block, header) in self.headers() {
            // SAFETY: `add_block` allocated the block with this layout.
            unsafe {
                Heap.deallocate(block.cast(), Layout::from_size_align_unchecked(header.size, align_of::<Header>()))
            };
        }
    }
}

/// A row that owns all that it reaches.
pub(crate) enum Kept {
    Word(u64),
    Piled(Owned<(*const u8, Pile)>),
}

impl Kept {
    /// # Safety
    /// There is a row of this shape at `row`.
    #[inline]
    pub unsafe fn new(row: *const u8, shape: &Shape) -> Result<Kept, Exhausted> {
        let (mut word, mut pile) = (0u64, Pile::default());
        // SAFETY: the caller's promise, and the word has room for a row of its size.
        unsafe {
            if shape.size <= size_of::<u64>() {
                shape.copy_row(row, (&raw mut word).cast());
                return Ok(Kept::Word(word));
            }
            Heap::own((pile.keep(row, shape)?.cast_const(), pile)).map(Kept::Piled)
        }
    }

    /// It may move when this does, but what it reaches never moves.
    #[inline]
    pub fn row(&self) -> *const u8 {
        match self {
            Kept::Word(word) => std::ptr::from_ref(word).cast(),
            Kept::Piled(piled) => piled.0,
        }
    }
}
