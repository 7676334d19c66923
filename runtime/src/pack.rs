//! Builds a tuple whose length is not known beforehand: the report's parallel prefix, allocation and communication.
//!
//! Rows fill blocks that never move, and each chunk of a parallel loop fills its own. A scan of the blocks' counts then
//! places them, and they are copied to the hyper-stack side by side. Each is freed as soon as it is copied, so a huge
//! pack never takes twice its size.

use crate::memory::{Age, Copier, Exhausted, Grow, Heap, List, Pile};
use crate::slot::{Property, Slot};
use crate::worker::Failed;
use crate::{Shape, Slice, Worker, pool};

pub struct Pack {
    pub(crate) cursor: *mut u8,
    pub(crate) end: *mut u8,
    /// The cursor is in the last one.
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

    /// # Safety
    /// There is a row at the cursor, and this is the worker that opened the pack.
    pub(crate) unsafe fn keep(&mut self, worker: &Worker) -> Result<(), Exhausted> {
        // SAFETY: the caller's promise.
        unsafe { self.rescue(worker, [self.cursor], |_| false) }
    }

    /// Copies what the rows reach out of the frames and slots that have opened since the pack did, and out of `doomed`.
    unsafe fn rescue(
        &mut self,
        worker: &Worker,
        rows: impl IntoIterator<Item = *mut u8>,
        doomed: impl Fn(usize) -> bool,
    ) -> Result<(), Exhausted> {
        let (shape, frames) = (self.shape(), self.mark..worker.arena.top);
        // SAFETY: the caller has such rows; the slots that were open when the pack opened still are.
        unsafe {
            let slots = Property::inside(worker, self.slots)?;
            let is_doomed = |address| frames.contains(&address) || slots.contains(address) || doomed(address);
            let age = |address| if is_doomed(address) { Age::Doomed } else { Age::Lasting };
            let mut copier = Copier::new(age, |bytes| self.tuples.allocate(bytes));
            rows.into_iter().try_for_each(|row| copier.rescue(row, shape))
        }
    }

    /// Runs `fill` on each chunk, and adds the rows in the order of the chunks.
    ///
    /// # Safety
    /// `fill` pushes rows of the pack's shape as [`crate::abi::pack_layout`] says, and this worker opened the pack.
    pub(crate) unsafe fn extend(
        &mut self,
        worker: &mut Worker,
        chunks: usize,
        fill: &impl Fn(&mut Worker, usize, &mut Pack) -> Result<(), Failed>,
    ) -> Result<(), Failed> {
        if chunks == 1 {
            let mark = worker.arena.top;
            return fill(worker, 0, self).map(|()| worker.arena.top = mark);
        }
        let shape = self.shape();
        let packs = List::gather((0..chunks).map(|_| Pack::open(worker, shape)));
        let mut packs = worker.recorded(packs)?;
        let places = packs.as_mut_ptr();
        pool::each(worker, chunks, &|worker, chunk| {
            // On the worker's own stack, the cursor shares no cache line with another chunk's.
            let mut pack = Pack::open(worker, shape);
            fill(worker, chunk, &mut pack)?;
            pack.seal();
            // SAFETY: each chunk has its own place.
            unsafe { *places.add(chunk) = pack };
            Ok(())
        })?;
        // SAFETY: the caller's promise.
        let appended = packs.into_iter().try_for_each(|pack| unsafe { self.append(worker, pack) });
        worker.recorded(appended)
    }

    unsafe fn append(&mut self, worker: &Worker, mut other: Pack) -> Result<(), Exhausted> {
        let shape = self.shape();
        if !shape.flat {
            let theirs = Property::of(other.tuples.addresses())?;
            let rows = |block: &mut List<u8>| Slice { start: block.as_mut_ptr(), length: block.len() / shape.size };
            let rows = other.blocks.iter_mut().flat_map(|block| rows(block).rows(shape));
            // SAFETY: the other pack is sealed, and the caller opened this one.
            unsafe { self.rescue(worker, rows, |address| theirs.contains(address)) }?;
        }
        if !other.blocks.is_empty() {
            self.seal();
            self.blocks.room_for(other.blocks.len())?;
            self.blocks.append(&mut other.blocks);
            (self.cursor, self.end) = (other.cursor, other.end);
        }
        Ok(())
    }

    /// Its rows as a tuple on the hyper-stack.
    ///
    /// # Safety
    /// It holds rows up to its cursor.
    pub(crate) unsafe fn finish(mut self, worker: &mut Worker) -> Result<Slice, Exhausted> {
        self.seal();
        let (shape, length) = (self.shape(), self.blocks.iter().map(List::len).sum::<usize>() / self.stride());
        let tuple = Slice { start: worker.allocate(length, shape.size)?, length };
        let mut next = tuple.start;
        let places = List::gather(self.blocks.iter_mut().map(|block| {
            let place = next;
            next = next.wrapping_add(block.len());
            (std::ptr::from_mut(block), place)
        }))?;
        // SAFETY: the scan gives each block its own part of the tuple, and each block is moved by one worker.
        unsafe {
            if shape.size > 0 {
                pool::each_part(worker, places.len(), pool::parts_for(worker, length).min(places.len()), |_, part| {
                    for &(block, place) in &places[part] {
                        let block = block.replace(List::new_in(Heap));
                        place.copy_from_nonoverlapping(block.as_ptr(), block.len());
                    }
                });
            }
            if !shape.flat {
                let kept = Property::of(self.tuples.addresses())?;
                let age = |address| if kept.contains(address) { Age::Doomed } else { Age::Lasting };
                let mut copier = Copier::new(age, |bytes| worker.allocate(bytes, 1));
                tuple.rows(shape).try_for_each(|row| copier.rescue(row, shape))?;
            }
        }
        Ok(tuple)
    }
}
