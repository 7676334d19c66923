//! The allocator for what does not nest.
//!
//! Small blocks are cut from slabs and recycled by each worker, so opening a small table or pack many times calls the
//! system once. Every block belongs to the run: one that a failure abandons is freed with the rest.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use allocator_api2::alloc::{AllocError, Allocator};
use rustc_hash::FxHashMap;

use super::region::{READ_WRITE, advise_huge_pages, map, unmap};
use super::{Budget, CACHE_LINE, Exhausted, HUGE_PAGE, OVERREAD};

/// The heap of the run that this thread is working for. Blocks are aligned to their size, up to a cache line.
#[derive(Clone, Copy, Default)]
pub(crate) struct Heap;

pub(crate) type List<T> = allocator_api2::vec::Vec<T, Heap>;
pub(crate) type Owned<T> = allocator_api2::boxed::Box<T, Heap>;

/// The ways to make a [`List`] longer that fail cleanly.
pub(crate) trait Grow<T>: Sized {
    fn room_for(&mut self, more: usize) -> Result<(), Exhausted>;
    fn add(&mut self, item: T) -> Result<(), Exhausted>;
    fn gather(items: impl ExactSizeIterator<Item = T>) -> Result<Self, Exhausted>;
}

impl<T> Grow<T> for List<T> {
    #[inline]
    fn room_for(&mut self, more: usize) -> Result<(), Exhausted> {
        self.try_reserve(more).map_err(|_| Exhausted(self.len().saturating_add(more).saturating_mul(size_of::<T>())))
    }

    #[inline]
    fn add(&mut self, item: T) -> Result<(), Exhausted> {
        self.room_for(1).map(|()| self.push(item))
    }

    fn gather(items: impl ExactSizeIterator<Item = T>) -> Result<Self, Exhausted> {
        let mut list = List::new_in(Heap);
        list.room_for(items.len())?;
        list.extend(items);
        Ok(list)
    }
}

/// The recycled sizes are the powers of two from `SMALLEST` to `LARGEST`.
const SMALLEST: usize = 16;
const LARGEST: usize = 64 << 10;
const CLASSES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;
/// A worker passes on its free blocks of one size when they come to this much, as another may be the one that asks.
const BATCH: usize = 4 * LARGEST;

pub(crate) struct Shared {
    budget: Arc<Budget>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The size of each block that came from the system, by its address.
    obtained: FxHashMap<usize, usize>,
    /// For each class, full batches of free blocks.
    batches: [Vec<FreeList>; CLASSES],
}

/// Each block holds the address of the next in its first word.
#[derive(Clone, Copy, Default)]
struct FreeList {
    first: usize,
    bytes: usize,
}

struct Cache {
    shared: Arc<Shared>,
    free: [FreeList; CLASSES],
    /// What is left of the last slab.
    slab: std::ops::Range<usize>,
    next_slab: usize,
}

thread_local! {
    static CACHE: Cell<*const RefCell<Cache>> = const { Cell::new(std::ptr::null()) };
}

impl Shared {
    pub fn new(budget: Arc<Budget>) -> Shared {
        Shared { budget, state: Mutex::default() }
    }

    /// Makes this the [`Heap`] of the thread while it works.
    pub fn serve<T>(self: &Arc<Shared>, work: impl FnOnce() -> T) -> T {
        let cache =
            RefCell::new(Cache { shared: self.clone(), free: Default::default(), slab: 0..0, next_slab: LARGEST });
        let outer = CACHE.replace(&cache);
        let result = work();
        CACHE.set(outer);
        result
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn obtain(&self, bytes: usize, zeroed: bool) -> Option<usize> {
        let start = self.budget.obtain(bytes, || match system_layout(bytes) {
            Some(layout) => {
                // SAFETY: the layout is not empty.
                let start =
                    unsafe { if zeroed { std::alloc::alloc_zeroed(layout) } else { std::alloc::alloc(layout) } };
                (!start.is_null()).then_some(start as usize)
            }
            None => map(0, mapped(bytes), READ_WRITE, 0).inspect(|&start| advise_huge_pages(start..start + bytes)),
        });
        self.budget.count_allocation();
        start.ok().inspect(|&start| _ = self.state().obtained.insert(start, bytes))
    }

    /// # Safety
    /// The block came from `obtain` with this size, and nothing uses it again.
    unsafe fn give_back(&self, start: usize, bytes: usize) {
        // SAFETY: the size picks the same way as it did in `obtain`.
        unsafe {
            match system_layout(bytes) {
                Some(layout) => std::alloc::dealloc(start as *mut u8, layout),
                None => unmap(start..start + mapped(bytes)),
            }
        }
        self.budget.refund(bytes);
    }
}

/// For a block that is too small to be worth a mapping of its own.
fn system_layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes + OVERREAD, CACHE_LINE).ok().filter(|_| bytes < HUGE_PAGE)
}

/// Linux aligns a mapping to a huge page if its size is a multiple of one.
fn mapped(bytes: usize) -> usize {
    (bytes + OVERREAD).next_multiple_of(HUGE_PAGE)
}

impl Drop for Shared {
    fn drop(&mut self) {
        let obtained = std::mem::take(&mut self.state().obtained);
        for (start, bytes) in obtained {
            // SAFETY: the workers have ended, and the results have been dropped.
            unsafe { self.give_back(start, bytes) };
        }
    }
}

impl Cache {
    #[inline]
    fn with<T>(action: impl FnOnce(&mut Cache) -> T) -> T {
        // SAFETY: `serve` keeps the cache alive for as long as it is the thread's.
        action(&mut unsafe { CACHE.get().as_ref() }.expect("only workers use the heap").borrow_mut())
    }

    #[inline]
    fn take(&mut self, size: usize) -> Option<usize> {
        let free = &mut self.free[class(size)];
        if free.first == 0 {
            return self.replenish(size);
        }
        let block = free.first;
        // SAFETY: `put` left the next block's address there.
        *free = FreeList { first: unsafe { *(block as *const usize) }, bytes: free.bytes - size };
        Some(block)
    }

    fn replenish(&mut self, size: usize) -> Option<usize> {
        let mut start = self.slab.start.next_multiple_of(size.min(CACHE_LINE));
        if start + size > self.slab.end {
            let batch = self.shared.state().batches[class(size)].pop();
            if let Some(batch) = batch {
                self.free[class(size)] = batch;
                return self.take(size);
            }
            start = self.shared.obtain(self.next_slab, false)?;
            self.slab.end = start + self.next_slab;
            self.next_slab = (2 * self.next_slab).min(HUGE_PAGE / 2);
        }
        self.slab.start = start + size;
        Some(start)
    }

    /// # Safety
    /// The block has this size, and nothing else uses it.
    #[inline]
    unsafe fn put(&mut self, block: usize, size: usize) {
        let free = &mut self.free[class(size)];
        if free.bytes == BATCH {
            self.shared.state().batches[class(size)].push(std::mem::take(free));
        }
        // SAFETY: every block has room for a word, and is aligned for one.
        unsafe { *(block as *mut usize) = free.first };
        *free = FreeList { first: block, bytes: free.bytes + size };
    }
}

fn class(size: usize) -> usize {
    (size / SMALLEST).ilog2() as usize
}

/// The size of the recycled block that serves a request, if one does.
fn recycled(layout: Layout) -> Option<usize> {
    debug_assert!(layout.align() <= CACHE_LINE);
    (layout.size() <= LARGEST).then(|| layout.size().max(layout.align()).max(SMALLEST).next_power_of_two())
}

impl Heap {
    pub fn own<T>(value: T) -> Result<Owned<T>, Exhausted> {
        Owned::try_new_in(value, Heap).map_err(|_| Exhausted(size_of::<T>()))
    }

    #[inline]
    fn block(layout: Layout, zeroed: bool) -> Result<NonNull<[u8]>, AllocError> {
        let start = Cache::with(|cache| match recycled(layout) {
            Some(size) => cache.take(size),
            None => cache.shared.obtain(layout.size(), zeroed),
        });
        let start = start.and_then(|start| NonNull::new(start as *mut u8)).ok_or(AllocError)?;
        if zeroed && recycled(layout).is_some() {
            // SAFETY: the block is at least this large.
            unsafe { start.write_bytes(0, layout.size()) };
        }
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }
}

// SAFETY: blocks stay in place until they are deallocated or the run ends, and nothing that holds a `Heap` outlives
// the run's workers.
unsafe impl Allocator for Heap {
    #[inline]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Heap::block(layout, false)
    }

    fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Heap::block(layout, true)
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let start = block.as_ptr() as usize;
        // SAFETY: the layout picks the same way as it did in `block`.
        Cache::with(|cache| unsafe {
            match recycled(layout) {
                Some(size) => cache.put(start, size),
                None => {
                    cache.shared.state().obtained.remove(&start);
                    cache.shared.give_back(start, layout.size());
                }
            }
        })
    }
}
