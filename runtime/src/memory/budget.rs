//! How much memory a run may use, and how much it has.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A request for this many bytes was refused.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exhausted(pub usize);

#[derive(Default)]
pub(crate) struct Budget {
    limit: OnceLock<usize>,
    used: AtomicUsize,
    allocations: AtomicUsize,
    hyper_stack: AtomicUsize,
    hyper_stack_peak: AtomicUsize,
}

impl Budget {
    /// A run that stays below this never reads the system's files to learn how much is free.
    const SURELY_FREE: usize = 8 << 20;

    pub fn new(limit: Option<usize>) -> Budget {
        Budget { limit: limit.map_or_else(OnceLock::new, OnceLock::from), ..Budget::default() }
    }

    pub fn charge(&self, bytes: usize) -> Result<(), Exhausted> {
        let within = |used: usize| {
            let total = used.checked_add(bytes)?;
            let trivial = total <= Budget::SURELY_FREE && self.limit.get().is_none();
            (trivial || total <= *self.limit.get_or_init(free_memory)).then_some(total)
        };
        self.used.fetch_update(Relaxed, Relaxed, within).map(drop).map_err(|_| Exhausted(bytes))
    }

    pub fn refund(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    /// Charges for memory that `obtain` gets from the system, unless the system refuses.
    pub fn obtain<T>(&self, bytes: usize, obtain: impl FnOnce() -> Option<T>) -> Result<T, Exhausted> {
        self.charge(bytes)?;
        obtain().ok_or(Exhausted(bytes)).inspect_err(|_| self.refund(bytes))
    }

    /// A size that no part of the run can outgrow.
    pub fn ceiling(&self) -> usize {
        self.limit.get().copied().unwrap_or_else(physical_memory)
    }

    pub fn count_allocation(&self) {
        self.allocations.fetch_add(1, Relaxed);
    }

    pub fn allocations(&self) -> usize {
        self.allocations.load(Relaxed)
    }

    /// Notes that the high-water mark of one arena has moved.
    pub fn move_high_water(&self, from: usize, to: usize) {
        let change = to.wrapping_sub(from);
        self.hyper_stack_peak.fetch_max(self.hyper_stack.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
    }

    pub fn hyper_stack_peak(&self) -> usize {
        self.hyper_stack_peak.load(Relaxed)
    }
}

fn physical_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    (pages as usize).saturating_mul(size as usize)
}

/// What the machine and each cgroup around the process have free, less a margin for page tables and for the report.
pub fn free_memory() -> usize {
    let machine = read("/proc/meminfo").and_then(|text| field(&text, "MemAvailable:")).map(|kilobytes| kilobytes << 10);
    let free = cgroup_room().chain(machine).min().unwrap_or_else(physical_memory);
    free - free / 16
}

fn cgroup_room() -> impl Iterator<Item = usize> {
    let membership = read("/proc/self/cgroup").unwrap_or_default();
    let mut rooms = Vec::new();
    for line in membership.lines() {
        let (root, limit, usage, reclaimable, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file", group),
            [_, "memory", group] => (
                "/sys/fs/cgroup/memory",
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                "total_inactive_file",
                group,
            ),
            _ => continue,
        };
        rooms.extend(Path::new(group.trim_start_matches('/')).ancestors().filter_map(|group| {
            let file = |name| read(Path::new(root).join(group).join(name));
            let number = |name| file(name)?.trim().parse::<usize>().ok();
            let limit = number(limit)?;
            let cache = file("memory.stat").and_then(|text| field(&text, reclaimable)).unwrap_or(0);
            Some(limit.saturating_sub(number(usage)?.saturating_sub(cache)))
        }));
    }
    rooms.into_iter()
}

fn read(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path).ok()
}

/// The number on the line that starts with this name.
fn field(text: &str, name: &str) -> Option<usize> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}
