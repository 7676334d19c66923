//! Address space that is inaccessible until it is committed, so that memory limits count only what is in use.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Budget, Exhausted, HUGE_PAGE};

/// A range of addresses, committed from one of its ends.
pub(super) struct Region {
    /// Both ends are aligned to a huge page.
    pub addresses: Range<usize>,
    /// How many bytes are accessible.
    pub committed: usize,
    pub budget: Arc<Budget>,
    downward: bool,
    /// The mapping that holds the addresses. Under a limit there is none, as even inaccessible pages may count: the
    /// region then lies where the system puts nothing by itself, and is mapped piece by piece.
    reservation: Option<Range<usize>>,
}

impl Region {
    /// A multiple of every page size.
    const LEAST_STEP: usize = 64 << 10;
    /// Leaves address space for some hundreds of regions, however large the machine.
    const LARGEST: usize = 1 << 40;

    pub fn reserve(budget: &Arc<Budget>, downward: bool) -> Result<Region, Exhausted> {
        let mut size = budget.ceiling().clamp(HUGE_PAGE, Region::LARGEST).next_multiple_of(HUGE_PAGE);
        let region = |start: usize, size, reservation| {
            budget.count_allocation();
            Region { addresses: start..start + size, committed: 0, budget: budget.clone(), downward, reservation }
        };
        if mapping_limit().is_some() {
            return Ok(region(unclaimed(size), size, None));
        }
        while size >= HUGE_PAGE {
            if let Some(start) = map(0, size + HUGE_PAGE, libc::PROT_NONE, libc::MAP_NORESERVE) {
                return Ok(region(start.next_multiple_of(HUGE_PAGE), size, Some(start..start + size + HUGE_PAGE)));
            }
            size = size / 2 / HUGE_PAGE * HUGE_PAGE;
        }
        Err(Exhausted(HUGE_PAGE))
    }

    /// Makes at least this many bytes accessible.
    pub fn commit(&mut self, bytes: usize) -> Result<(), Exhausted> {
        if bytes <= self.committed {
            return Ok(());
        }
        if bytes > self.addresses.len() {
            return Err(Exhausted(bytes - self.committed));
        }
        // Growing by a fraction keeps the number of system calls logarithmic.
        let generous = bytes.max(self.committed + self.committed / 8).min(self.addresses.len());
        self.extend(Region::rounded(generous)).or_else(|_| self.extend(bytes.next_multiple_of(Region::LEAST_STEP)))
    }

    /// Gives all but about this many bytes back to the system.
    pub fn shrink(&mut self, bytes: usize) {
        let bytes = Region::rounded(bytes);
        if bytes < self.committed {
            let part = self.part(bytes..self.committed);
            if self.reservation.is_none() {
                // SAFETY: the region mapped these pages, and its owner has finished with them.
                unsafe { unmap(part.clone()) };
            } else if map(part.start, part.len(), libc::PROT_NONE, libc::MAP_NORESERVE | libc::MAP_FIXED).is_none() {
                return;
            }
            self.budget.refund(part.len());
            self.committed = bytes;
        }
    }

    fn rounded(bytes: usize) -> usize {
        bytes.next_multiple_of(if bytes > HUGE_PAGE { HUGE_PAGE } else { Region::LEAST_STEP })
    }

    fn extend(&mut self, bytes: usize) -> Result<(), Exhausted> {
        let part = self.part(self.committed..bytes);
        self.budget.obtain(part.len(), || match self.reservation {
            // SAFETY: the pages are in the region's own reservation.
            Some(_) => (unsafe { libc::mprotect(part.start as _, part.len(), READ_WRITE) } == 0).then_some(()),
            None => map_unclaimed(part.clone()),
        })?;
        if bytes > HUGE_PAGE {
            advise_huge_pages(self.part(self.committed.max(HUGE_PAGE)..bytes));
        }
        self.committed = bytes;
        Ok(())
    }

    /// The addresses at these distances from the end at which it starts to grow.
    fn part(&self, distances: Range<usize>) -> Range<usize> {
        let Range { start, end } = self.addresses;
        if self.downward {
            end - distances.end..end - distances.start
        } else {
            start + distances.start..start + distances.end
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the region mapped these pages, and nothing outlives it that points into them.
        unsafe { unmap(self.reservation.clone().unwrap_or(self.part(0..self.committed))) };
        self.budget.refund(self.committed);
    }
}

pub(super) const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// Maps zeroed pages. Only a region passes `MAP_FIXED`, for addresses in its own reservation.
pub(super) fn map(address: usize, bytes: usize, protection: i32, flags: i32) -> Option<usize> {
    // SAFETY: the mapping is new, or replaces pages that its caller owns and no longer uses.
    let start =
        unsafe { libc::mmap(address as _, bytes, protection, flags | libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start as usize)
}

/// # Safety
/// The caller mapped the pages, and nothing uses them again.
pub(super) unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(pages.start as _, pages.len()) };
}

pub(super) fn advise_huge_pages(pages: Range<usize>) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice changes no contents.
    unsafe {
        libc::madvise(pages.start as _, pages.len(), libc::MADV_HUGEPAGE);
    }
}

/// Maps these very pages, unless something else is there.
fn map_unclaimed(pages: Range<usize>) -> Option<()> {
    let start = map(pages.start, pages.len(), READ_WRITE, 0)?;
    if start != pages.start {
        // SAFETY: the mapping has just been made, in the wrong place.
        unsafe { unmap(start..start + pages.len()) };
    }
    (start == pages.start).then_some(())
}

/// The start of a range far from the program's break and from the mappings that the system places.
fn unclaimed(size: usize) -> usize {
    const QUIET: Range<usize> = 0x1000_0000_0000..0x5000_0000_0000;
    static CLAIMED: AtomicUsize = AtomicUsize::new(0);
    QUIET.start + CLAIMED.fetch_add(size + HUGE_PAGE, Ordering::Relaxed) % QUIET.len()
}

/// The lower of the process's limits on its address space and on its data, if it has either.
pub fn mapping_limit() -> Option<usize> {
    let limit = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is room for the answer.
        unsafe { libc::getrlimit(resource, &mut limit) };
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
    };
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().filter_map(limit).min()
}
