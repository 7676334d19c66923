//! The state of one thread of a run.

use std::ptr;
use std::sync::Arc;

use crate::memory::{Arena, Exhausted, Grow, Heap, List, Stack};
use crate::pool::{Delivery, Task};
use crate::run::Run;
use crate::slot::Slot;
use crate::{Failure, Reason};

/// Generated code passes this to the runtime, and uses the words that [`crate::abi::worker`] names.
pub struct Worker {
    pub(crate) arena: Arena,
    pub(crate) stack: Stack,
    pub(crate) globals: usize,
    pub(crate) grain: usize,
    pub(crate) threads: usize,
    pub(crate) steps: u64,
    pub(crate) slots: *const Slot,

    pub(crate) run: Arc<Run>,
    /// 0 for the thread that started the run.
    pub(crate) number: usize,
    pub(crate) task: *const Task,
    pub(crate) delivery: Option<Delivery>,
    pub(crate) failure: Option<Failure>,
    /// Arenas with no open frames, which hold only pinned lazy constants.
    spares: List<Arena>,
    /// How many arenas are set aside while spares stand in for them.
    suspended: usize,
}

/// The worker holds the reason.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed;

/// Of what an entry gives.
pub(crate) fn checked(failed: bool) -> Result<(), Failed> {
    if failed { Err(Failed) } else { Ok(()) }
}

/// What is left when a worker ends.
#[derive(Default)]
pub(crate) struct Remains {
    pub arenas: Vec<Arena>,
    pub steps: u64,
}

impl Worker {
    /// Each arena takes address space and a mapping, so deep recursion must do without spares.
    const MOST_SUSPENDED: usize = 16;

    /// Makes this thread a worker, and runs `job` on the worker's stack, unless there is no memory even for that.
    pub(crate) fn work(run: &Arc<Run>, number: usize, job: impl FnOnce(&mut Worker)) -> Remains {
        let (Ok(arena), Ok(stack)) = (Arena::new(&run.budget), Stack::new(&run.budget)) else {
            return Remains::default();
        };
        run.heap.serve(|| {
            let (addresses, root) = (stack.addresses(), Task::root());
            let mut worker = Worker {
                arena,
                stack,
                globals: run.globals,
                grain: run.grain,
                threads: run.threads,
                steps: 0,
                slots: ptr::null(),
                run: run.clone(),
                number,
                task: &root,
                delivery: None,
                failure: None,
                spares: List::new_in(Heap),
                suspended: 0,
            };
            let caught = || std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job(&mut worker)));
            // SAFETY: the stack is aligned and outlives the call, all that recurses on it checks its limit, and no panic
            // unwinds out of it.
            if let Err(panic) = unsafe { psm::on_stack(addresses.start as *mut u8, addresses.len(), caught) } {
                std::panic::resume_unwind(panic);
            }
            Remains { arenas: worker.spares.into_iter().chain([worker.arena]).collect(), steps: worker.steps }
        })
    }

    pub(crate) fn fail(&mut self, reason: Reason) -> Failed {
        self.failure = Some(Failure::new(reason));
        Failed
    }

    #[cold]
    fn exhausted(&mut self, Exhausted(requested): Exhausted) -> Failed {
        self.fail(Reason::Memory { requested })
    }

    #[inline]
    pub(crate) fn recorded<T>(&mut self, result: Result<T, Exhausted>) -> Result<T, Failed> {
        result.map_err(|error| self.exhausted(error))
    }

    /// Makes the record of a failure independent of the run's memory.
    pub(crate) fn settle_failure(&mut self) {
        self.failure.iter_mut().for_each(Failure::settle);
    }

    /// Fast code may fail without a reason, which reads as an undefined value at site 0.
    pub(crate) fn take_failure(&mut self) -> Failure {
        self.settle_failure();
        self.failure.take().unwrap_or_else(|| Failure::new(Reason::Undefined { site: 0, values: Default::default() }))
    }

    #[inline]
    pub(crate) fn check_stack(&mut self) -> Result<(), Failed> {
        let pointer = psm::stack_pointer() as usize;
        if pointer < self.stack.limit { self.grow_stack(pointer) } else { Ok(()) }
    }

    #[cold]
    fn grow_stack(&mut self, pointer: usize) -> Result<(), Failed> {
        self.insist(|worker| worker.stack.grow(pointer)).map_err(|_| self.fail(Reason::Stack))
    }

    /// Room on the hyper-stack for `count` rows of `size` bytes.
    #[inline]
    pub(crate) fn allocate(&mut self, count: usize, size: usize) -> Result<*mut u8, Exhausted> {
        self.insist(|worker| worker.arena.allocate(count.saturating_mul(size)))
    }

    /// Asks for memory, and if need be asks again after giving back all that is free.
    #[inline]
    fn insist<T>(&mut self, ask: impl Fn(&mut Worker) -> Result<T, Exhausted>) -> Result<T, Exhausted> {
        ask(self).or_else(|_| {
            self.trim();
            ask(self)
        })
    }

    #[cold]
    fn trim(&mut self) {
        self.spares.iter_mut().for_each(Arena::reclaim);
        self.spares.iter_mut().chain([&mut self.arena]).for_each(Arena::trim);
    }

    /// Frees the lazy constants that have been released.
    pub(crate) fn tidy_spares(&mut self) {
        for spare in &mut self.spares {
            spare.reclaim();
            spare.set_aside();
        }
    }

    pub(crate) fn can_suspend(&self) -> bool {
        self.suspended < Worker::MOST_SUSPENDED
    }

    /// Makes a spare arena the hyper-stack, and gives the one that it stands in for.
    pub(crate) fn suspend(&mut self) -> Result<Arena, Exhausted> {
        let mut spare = match self.spares.pop() {
            Some(spare) => spare,
            None => self.spares.room_for(self.suspended + 1).and_then(|()| Arena::new(&self.run.budget))?,
        };
        spare.reclaim();
        self.arena.set_aside();
        self.suspended += 1;
        Ok(std::mem::replace(&mut self.arena, spare))
    }

    /// Undoes [`Worker::suspend`]. All that is left on the spare is pinned.
    pub(crate) fn resume(&mut self, arena: Arena) {
        self.settle_failure();
        self.arena.set_aside();
        self.suspended -= 1;
        // `suspend` made room for it.
        self.spares.push(std::mem::replace(&mut self.arena, arena));
    }
}
