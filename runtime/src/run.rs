//! One run of generated code, from reserving its memory to handing over its results.

use std::sync::Arc;

use crate::memory::{Arena, Budget, heap};
use crate::pool::Pool;
use crate::{Failure, Reason, Worker};

/// About the number of simple operations that it takes to outweigh a fork and a join.
pub const DEFAULT_GRAIN: usize = 1 << 14;

/// `None` means the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// By default, every core.
    pub threads: Option<usize>,
    /// The least work worth a thread. 1 sends everything down the parallel paths.
    pub grain: Option<usize>,
    /// For a fixed point. By default a million, or its number of elements if that is more.
    pub max_rounds: Option<u64>,
    /// In bytes. By default, what the machine or its cgroup has free.
    pub max_memory: Option<usize>,
}

pub struct Outcome {
    pub result: Result<Storage, Failure>,
    pub stats: Stats,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    /// The greatest sum of the high-water marks of all the workers' hyper-stacks, in bytes.
    pub hyper_stack_peak: usize,
    /// How often the runtime asked the system's allocator for memory, or the system for a mapping.
    pub heap_allocations: usize,
    /// The sum of the workers' step counters.
    pub steps: u64,
}

/// Keeps alive all that the entry left on the hyper-stack or in open slots. It is `Send` and `Sync`.
pub struct Storage {
    _arenas: Vec<Arena>,
    _heap: Arc<heap::Shared>,
}

/// What the workers of a run share.
pub(crate) struct Run {
    pub threads: usize,
    pub grain: usize,
    pub max_rounds: Option<u64>,
    pub globals: usize,
    pub budget: Arc<Budget>,
    pub heap: Arc<heap::Shared>,
    pub pool: Pool,
}

/// Calls `entry(worker, environment)`, which gives true if it failed. A failed run frees all its memory.
///
/// # Safety
/// The entry keeps the contract of [`crate::abi`].
pub unsafe fn run(
    options: &Options,
    entry: unsafe extern "C" fn(&mut Worker, *mut u8) -> bool,
    environment: *mut u8,
) -> Outcome {
    let threads = options.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let budget = Arc::new(Budget::new(options.max_memory));
    let run = Arc::new(Run {
        threads: threads.clamp(1, Pool::MOST_THREADS),
        grain: options.grain.unwrap_or(DEFAULT_GRAIN).clamp(1, isize::MAX as usize),
        max_rounds: options.max_rounds,
        globals: environment as usize,
        heap: Arc::new(heap::Shared::new(budget.clone())),
        budget,
        pool: Pool::default(),
    });
    let mut result = Err(Failure::new(Reason::Memory { requested: 0 }));
    let mut remains = Worker::work(&run, 0, |worker| {
        // SAFETY: the caller vouches for the entry.
        let failed = unsafe { entry(worker, environment) };
        result = if failed { Err(worker.take_failure()) } else { Ok(()) };
    });
    for helper in run.pool.stop() {
        remains.arenas.extend(helper.arenas);
        remains.steps = remains.steps.wrapping_add(helper.steps);
    }
    let stats = Stats {
        hyper_stack_peak: run.budget.hyper_stack_peak(),
        heap_allocations: run.budget.allocations(),
        steps: remains.steps,
    };
    Outcome { result: result.map(|()| Storage { _arenas: remains.arenas, _heap: run.heap.clone() }), stats }
}
