//! Builds a tuple whose length is not known beforehand: the report's parallel prefix, allocation and communication.
//!
//! Each chunk fills blocks that never move. A scan of the chunks' counts then places them, and they are copied to the
//! hyper-stack side by side. Each block is freed as soon as it is copied, so a huge pack never takes twice its size.

use crate::memory::{Age, Copier, Exhausted, Grow, Heap, List, Pile};
use crate::slot::{Property, Slot};
use crate::worker::Failed;
use crate::{Shape, Slice, Worker, pool};

pub struct Pack {
    pub(crate) cursor: *mut u8,
    pub(crate) end: *mut u8,
    /// Rows fill each block to its capacity, which is a multiple of the stride.
    blocks: List<List<u8>>,
    /// The tuples that the rows reach, where those would not have lasted.
    tuples: Pile,
    shape: *const Shape,
    /// The top of the hyper-stack and the innermost slot when it opened.
    mark: usize,
    slots: *const Slot,
}

impl Pack {
    const FIRST_BLOCK: usize = 512;
    /// Two huge pages, less the heap's margin.
    const LARGEST_BLOCK: usize = (4 << 20) - 64;

    pub(crate) fn open(worker: &Worker, shape: &Shape) -> Pack {
        let (cursor, mark, slots) = (Slice::EMPTY.start, worker.arena.top, worker.slots);
        Pack { cursor, end: cursor, blocks: List::new_in(Heap), tuples: Pile::default(), shape, mark, slots }
    }

    fn shape<'a>(&self) -> &'a Shape {
        // SAFETY: shapes outlive the run.
        unsafe { &*self.shape }
    }

    /// Rows of no size still move the cursor, which counts them.
    fn stride(&self) -> usize {
        self.shape().size.max(1)
    }

    pub(crate) fn grow(&mut self) -> Result<(), Exhausted> {
        self.seal();
        let wanted = self.blocks.last().map_or(Pack::FIRST_BLOCK, |last| (8 * last.len()).min(Pack::LARGEST_BLOCK));
        let bytes = (wanted / self.stride()).max(1) * self.stride();
        let mut block = List::<u8>::new_in(Heap);
        block.room_for(bytes)?;
        let cursor = block.as_mut_ptr();
        self.blocks.add(block)?;
        (self.cursor, self.end) = (cursor, cursor.wrapping_add(bytes));
        Ok(())
    }

    /// Brings the length of the last block up to the cursor.
    fn seal(&mut self) {
        if let Some(last) = self.blocks.last_mut() {
            // SAFETY: generated code has stored rows up to the cursor, which is in this block.
            unsafe { last.set_len(self.cursor.offset_from_unsigned(last.as_ptr())) };
        }
    }

    fn length(&self) -> usize {
        self.blocks.iter().map(List::len).sum::<usize>() / self.stride()
    }

    /// # Safety
    /// There is a row at the cursor, and this is the worker that opened the pack.
    pub(crate) unsafe fn keep(&mut self, worker: &Worker) -> Result<(), Exhausted> {
        let (shape, frames) = (self.shape(), self.mark..worker.arena.top);
        // SAFETY: the caller's promise; the slots that were open when the pack opened still are.
        unsafe {
            let slots = Property::inside(worker, self.slots)?;
            let age =
                |address| if frames.contains(&address) || slots.contains(address) { Age::Doomed } else { Age::Lasting };
            Copier::new(age, |bytes| self.tuples.allocate(bytes)).rescue(self.cursor, shape)
        }
    }

    /// # Safety
    /// There is room for all its rows at `to`.
    unsafe fn drain_to(&mut self, mut to: *mut u8) {
        let sized = self.shape().size > 0;
        for block in self.blocks.drain(..).filter(|_| sized) {
            // SAFETY: the caller's promise.
            unsafe { to.copy_from_nonoverlapping(block.as_ptr(), block.len()) };
            to = to.wrapping_add(block.len());
        }
    }
}

/// The rows of the packs, of which there is at least one, as a tuple on the hyper-stack.
///
/// # Safety
/// The packs have one shape, and hold rows up to their cursors.
pub(crate) unsafe fn join(worker: &mut Worker, packs: &mut [Pack]) -> Result<Slice, Exhausted> {
    packs.iter_mut().for_each(Pack::seal);
    let (shape, length) = (packs[0].shape(), packs.iter().map(Pack::length).sum());
    let tuple = Slice { start: worker.allocate(length, shape.size)?, length };
    // SAFETY: the scan gives each pack its own part of the tuple, and each pack is drained by one worker.
    unsafe {
        if let [pack] = packs {
            pack.drain_to(tuple.start);
        } else {
            let mut next = 0;
            let places = List::gather(packs.iter_mut().map(|pack| {
                let place = tuple.row(next, shape);
                next += pack.length();
                (std::ptr::from_mut(pack), place)
            }))?;
            let parts = pool::parts_for(worker, length).min(places.len());
            pool::each_part(worker, places.len(), parts, |_, part| {
                places[part].iter().for_each(|&(pack, place)| (*pack).drain_to(place));
            });
        }
        if !shape.flat {
            let kept = Property::of(packs.iter().flat_map(|pack| pack.tuples.addresses()))?;
            let age = |address| if kept.contains(address) { Age::Doomed } else { Age::Lasting };
            let mut copier = Copier::new(age, |bytes| worker.allocate(bytes, 1));
            tuple.rows(shape).try_for_each(|row| copier.rescue(row, shape))?;
        }
    }
    Ok(tuple)
}

/// # Safety
/// `fill` pushes rows of this shape as [`crate::abi::pack_layout`] says.
pub(crate) unsafe fn in_chunks(
    worker: &mut Worker,
    chunks: usize,
    shape: &Shape,
    fill: &impl Fn(&mut Worker, usize, &mut Pack) -> Result<(), Failed>,
) -> Result<Slice, Failed> {
    let packs = List::gather((0..chunks.max(1)).map(|_| Pack::open(worker, shape)));
    let mut packs = worker.recorded(packs)?;
    let places = packs.as_mut_ptr();
    pool::each(worker, chunks, &|worker, chunk| {
        // On the worker's own stack, the cursor shares no cache line with another chunk's.
        let mut pack = Pack::open(worker, shape);
        fill(worker, chunk, &mut pack)?;
        // SAFETY: each chunk has its own place.
        unsafe { *places.add(chunk) = pack };
        Ok(())
    })?;
    // SAFETY: the caller's promise.
    let tuple = unsafe { join(worker, &mut packs) };
    worker.recorded(tuple)
}
