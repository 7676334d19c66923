//! The hyper-stack of the report's section 4.5: a frame is a mark, and grows as its processors are allocated.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::compact::Surveys;
use super::region::Region;
use super::{Budget, CACHE_LINE, Exhausted, OVERREAD};

pub(crate) struct Arena {
    pub top: usize,
    /// The high-water mark, rounded up. It rises in small steps, so the peak is measured off the fast path.
    pub limit: usize,
    pub(super) surveys: Surveys,
    region: Region,
    /// The address of the highest [`Pin`], or 0.
    pin: usize,
    /// How much free memory it holds on to while it is set aside. This doubles whenever some is given back, so that a
    /// loop cannot thrash.
    tolerance: usize,
}

/// Ends a part of a spare arena that holds a lazy constant. Any worker may release it, in any order.
pub(crate) struct Pin {
    start: usize,
    below: usize,
    released: AtomicBool,
}

impl Arena {
    /// The size from which an allocation starts on a cache line.
    pub const LARGE: usize = 256;
    const LEAST_STEP: usize = 1 << 10;

    pub fn new(budget: &Arc<Budget>) -> Result<Arena, Exhausted> {
        let mut region = Region::reserve(budget, false)?;
        region.commit(OVERREAD)?;
        let base = region.addresses.start;
        Ok(Arena { top: base, limit: base, surveys: Surveys::default(), region, pin: 0, tolerance: 4 << 20 })
    }

    /// Where an allocation of this size would start, at or above `address`.
    pub fn place(address: usize, bytes: usize) -> usize {
        if bytes < Arena::LARGE { address } else { address.next_multiple_of(CACHE_LINE) }
    }

    #[inline]
    pub fn allocate(&mut self, bytes: usize) -> Result<*mut u8, Exhausted> {
        if bytes > isize::MAX as usize {
            return Err(Exhausted(bytes));
        }
        let start = Arena::place(self.top, bytes);
        let end = start + bytes.next_multiple_of(8);
        if end > self.limit {
            self.raise_limit(end).map_err(|_| Exhausted(bytes))?;
        }
        self.top = end;
        Ok(start as *mut u8)
    }

    #[cold]
    fn raise_limit(&mut self, end: usize) -> Result<(), Exhausted> {
        let base = self.region.addresses.start;
        self.region.commit(end - base + OVERREAD)?;
        let step = ((end - base) / 256).next_multiple_of(8) + Arena::LEAST_STEP;
        self.set_limit((end + step).min(base + self.region.committed - OVERREAD));
        Ok(())
    }

    fn set_limit(&mut self, limit: usize) {
        self.region.budget.move_high_water(self.limit, limit);
        self.limit = limit;
    }

    /// For when other arenas are about to do the work: gives back a large free top.
    pub fn set_aside(&mut self) {
        if self.limit - self.top > 64 * Arena::LEAST_STEP {
            self.set_limit(self.top);
        }
        if self.region.addresses.start + self.region.committed - self.top > self.tolerance {
            self.tolerance *= 2;
            self.trim();
        }
    }

    /// Gives back all that is free.
    pub fn trim(&mut self) {
        self.set_limit(self.top);
        self.region.shrink(self.top - self.region.addresses.start + OVERREAD);
    }

    /// Keeps all from `start` to the top until the pin is released.
    pub fn pin(&mut self, start: usize) -> Result<*const Pin, Exhausted> {
        let pin = self.allocate(size_of::<Pin>())?.cast::<Pin>();
        // SAFETY: the room has just been allocated, and the top is always aligned for words.
        unsafe { pin.write(Pin { start, below: self.pin, released: AtomicBool::new(false) }) };
        self.pin = pin as usize;
        Ok(pin)
    }

    /// Frees the released pins at the top of an arena that has no open frames.
    pub fn reclaim(&mut self) {
        // SAFETY: a pin stays in place until this loop has passed it.
        while let Some(pin) = unsafe { (self.pin as *const Pin).as_ref() }
            && pin.released.load(Ordering::Acquire)
        {
            (self.top, self.pin) = (pin.start, pin.below);
        }
    }
}

impl Pin {
    pub fn addresses(&self) -> Range<usize> {
        self.start..std::ptr::from_ref(self) as usize
    }

    /// # Safety
    /// The pin is live, and nothing uses it or what it keeps again.
    pub unsafe fn release(pin: *const Pin) {
        // SAFETY: the pin stays in place until this store is seen.
        unsafe { (*pin).released.store(true, Ordering::Release) };
    }
}
