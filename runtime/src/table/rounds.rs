//! Solves a cycle by rounds with change bits, as in the report's section 4.3.
//!
//! A member with a start value answers reads with its value of the round before. Any other is recomputed within the
//! round, once, when it is first read. It may be undefined in a round that does not read it, as when its domain depends
//! on the cycle, so a round itself asks only for its *roots*: the head, and the members with a start value.
//!
//! The search that finds a cycle is also its first round. A later round recomputes only the *frontier*, the roots that
//! have read something that changed, which gives the same values as recomputing them all. While most members change,
//! readers are not even recorded. If the cycle proves larger after the first round, or proves to have a `from` after a
//! default start value was used, it starts again.
//!
//! Each unsafe function here needs the task to hold the tables, and `value` to be room for the node's value.

use std::cell::RefMut;

use super::cycle::Open;
use super::store::Status;
use super::{Entry, StartKind, State, System, Tables};
use crate::memory::{Exhausted, Grow, Heap, Kept, List};
use crate::worker::{Failed, checked};
use crate::{CycleError, Shape, Worker};

const DEFAULT_ROUND_LIMIT: u64 = 1_000_000;

/// The progress of one cycle since it last started.
struct Rounds {
    /// Of the round under way, from 1.
    number: u64,
    frontier: List<u32>,
    /// The members whose readers must be recomputed.
    stale: List<u32>,
    /// Brent's search for a repetition compares the values with those before the last round whose number is a power of
    /// two. This counts the members that differ from then.
    differing: usize,
}

impl Tables {
    fn open(&self) -> RefMut<'_, Open> {
        RefMut::map(self.state.borrow_mut(), |state| &mut state.open)
    }

    fn shape(&self, node: usize) -> &Shape {
        &self.open().equation(node, self.system()).value
    }

    /// Answers a read of an open element.
    #[inline(never)]
    pub(super) unsafe fn consult(&self, worker: &mut Worker, node: usize, value: *mut u8) -> Result<(), Failed> {
        worker.recorded(self.open().read(node, self.system()))?;
        let stands = self.start(worker, node)?;
        if !stands {
            self.bring_up_to_date(worker, node)?;
        }
        let (shape, mut open) = (self.shape(node), self.open());
        let row = if stands { open.nodes[node].cell.value() } else { open.member(node).newest() };
        // SAFETY: the caller's promise. What the row reaches lasts until the round ends, as does any reader.
        unsafe { shape.copy_row(row, value) };
        Ok(())
    }

    /// Follows the first evaluation of a member, which has stored a value and left its tuples above `mark`.
    #[inline(never)]
    pub(super) unsafe fn conclude_member(
        &self,
        worker: &mut Worker,
        node: usize,
        mark: usize,
        value: *mut u8,
    ) -> Result<(), Failed> {
        // SAFETY: the caller's promise.
        unsafe {
            let kept = worker.recorded(Kept::new(value, self.shape(node)))?;
            worker.arena.top = mark;
            self.record(node, kept);
            if self.open().head(node) == Some(node) && self.solve(worker, node)? {
                worker.recorded(self.finish_cycle(value))
            } else {
                self.consult(worker, node, value)
            }
        }
    }

    /// An inner evaluation of the same member may have come first, and its readers may still be using its value.
    fn record(&self, node: usize, value: Kept) {
        let mut open = self.open();
        let member = open.member(node);
        if !member.current {
            (member.latest, member.current) = (Some(value), true);
        }
    }

    /// Tells whether the member has a start value, and if so sees that it stands.
    fn start(&self, worker: &mut Worker, node: usize) -> Result<bool, Failed> {
        let mut open = self.open();
        let Some(kind) = open.start_kind(node, self.system()) else { return Ok(false) };
        open.cycle().used_default |= kind == StartKind::Default;
        if open.member(node).previous.is_some() {
            return Ok(true);
        }
        if std::mem::replace(&mut open.member(node).starting, true) {
            return Err(worker.fail(open.report(CycleError::NoStart, node..node + 1, self.system())));
        }
        let equation = open.equation(node, self.system());
        let (_, entry) = equation.start.expect("it has a start value");
        drop(open);
        let start = self.evaluate(worker, node, entry, &equation.value);
        let mut open = self.open();
        open.member(node).starting = false;
        open.stand(node, start?, &equation.value);
        Ok(true)
    }

    fn bring_up_to_date(&self, worker: &mut Worker, node: usize) -> Result<(), Failed> {
        let mut open = self.open();
        if open.member(node).current {
            return Ok(());
        }
        if let Some(first) = open.vicious_circle(node, self.system()) {
            let circle = open.path[first..].iter().map(|&node| node as usize);
            return Err(worker.fail(open.report(CycleError::NoStart, circle, self.system())));
        }
        let equation = open.equation(node, self.system());
        drop(open);
        self.evaluate(worker, node, equation.element, &equation.value).map(|value| self.record(node, value))
    }

    /// Runs one of the entries of a member's equation.
    #[inline]
    fn evaluate(&self, worker: &mut Worker, node: usize, entry: Entry, shape: &Shape) -> Result<Kept, Failed> {
        let mark = worker.arena.top;
        let room = worker.allocate(1, shape.size);
        let value = worker.recorded(room)?;
        worker.check_stack()?;
        let mut open = self.open();
        worker.recorded(open.path.add(node as u32))?;
        open.member(node).active += 1;
        let key = open.nodes[node].key;
        drop(open);
        // SAFETY: a member owns its key, and the entry stores a row of this shape.
        let evaluated = checked(unsafe { entry(worker, self.environment, key, value) });
        self.open().leave();
        evaluated?;
        // SAFETY: as above.
        let kept = worker.recorded(unsafe { Kept::new(value, shape) });
        worker.arena.top = mark;
        kept
    }

    /// Gives false if the cycle proves to be part of an outer one, whose head will solve it.
    #[inline(never)]
    fn solve(&self, worker: &mut Worker, head: usize) -> Result<bool, Failed> {
        let mut rounds = Rounds::first();
        loop {
            self.run_round(worker, head, &mut rounds)?;
            let mut open = self.open();
            let cycle = open.cycle();
            let members = cycle.members.clone();
            if members.start != head {
                cycle.outgrown = true;
                open.forget_values(head..members.end);
                return Ok(false);
            }
            if cycle.outgrown || (cycle.has_from && cycle.used_default) {
                (cycle.outgrown, cycle.used_default, cycle.past_first_round) = (false, false, false);
                open.forget_values(members);
                rounds = Rounds::first();
                continue;
            }
            cycle.past_first_round = true;
            if !worker.recorded(rounds.commit(&mut open, self.system()))? {
                return Ok(true);
            }
            let limit = worker.run.max_rounds.unwrap_or(DEFAULT_ROUND_LIMIT.max(members.len() as u64));
            if rounds.differing == 0 || rounds.number >= limit {
                let error = if rounds.differing == 0 { CycleError::Repeats } else { CycleError::RoundLimit(limit) };
                return Err(worker.fail(open.report(error, members, self.system())));
            }
            rounds.number += 1;
        }
    }

    fn run_round(&self, worker: &mut Worker, head: usize, rounds: &mut Rounds) -> Result<(), Failed> {
        if rounds.number > 1 {
            return rounds.frontier.iter().try_for_each(|&node| self.bring_up_to_date(worker, node as usize));
        }
        // Members may join as it goes.
        for node in (head..).take_while(|&node| node < self.open().cycle().members.end) {
            if self.open().is_root(node, self.system()) {
                self.start(worker, node)?;
                self.bring_up_to_date(worker, node)?;
                worker.recorded(rounds.frontier.add(node as u32))?;
            }
        }
        Ok(())
    }

    /// Moves the values of the innermost cycle to their cells, and stores the head's.
    unsafe fn finish_cycle(&self, value: *mut u8) -> Result<(), Exhausted> {
        let State { pile, open, .. } = &mut *self.state.borrow_mut();
        let members = open.cycle().members.clone();
        for node in members.clone() {
            if !open.member(node).current {
                continue;
            }
            let (cell, shape) = (open.nodes[node].cell, &open.equation(node, self.system()).value);
            // SAFETY: the cell has room for the value, and no reader looks at it until it is ready.
            unsafe {
                shape.copy_row(open.member(node).newest(), cell.value());
                pile.adopt(cell.value(), shape)?;
                if node == members.start {
                    shape.copy_row(cell.value(), value);
                }
            }
        }
        open.close_from(members.start, Status::Ready);
        Ok(())
    }
}

impl Open {
    /// Whether each round of the innermost cycle needs this member, even if no other reads it.
    fn is_root(&mut self, node: usize, system: &System) -> bool {
        self.start_kind(node, system).is_some() || node == self.cycle().members.start
    }

    /// For members that are not being evaluated.
    fn forget_values(&mut self, members: std::ops::Range<usize>) {
        for node in members {
            self.forget_readers(node);
            self.nodes[node].cell.set(Status::Open(node));
            let member = self.member(node);
            (member.previous, member.latest, member.checkpoint, member.current) = (None, None, None, false);
        }
    }
}

impl Rounds {
    fn first() -> Rounds {
        Rounds { number: 1, frontier: List::new_in(Heap), stale: List::new_in(Heap), differing: 0 }
    }

    /// Ends a round and finds the next frontier, unless no change bit is set. Tells whether one is.
    fn commit(&mut self, open: &mut Open, system: &System) -> Result<bool, Exhausted> {
        if self.number.is_power_of_two() {
            self.differing = 0;
        }
        let (mut changed, power) = (false, self.number.ilog2() as u8);
        self.stale.clear();
        for node in self.frontier.drain(..).map(|node| node as usize) {
            if open.start_kind(node, system).is_none() {
                continue;
            }
            let shape = &open.equation(node, system).value;
            let new = open.member(node).latest.take().expect("the round has evaluated its frontier");
            let old = open.stand(node, new, shape).expect("the first round has found each start value");
            let new = open.nodes[node].cell.value();
            // SAFETY: all of a member's values have its shape.
            let equal = |left: *const u8, right: *const u8| unsafe { shape.order(left, right) }.is_eq();
            if equal(old.row(), new) {
                // Readers can tell `-0.0` from `0.0`, though the change bit does not.
                // SAFETY: as above.
                if !unsafe { shape.same_bits(old.row(), new) } {
                    self.stale.add(node as u32)?;
                }
                continue;
            }
            changed = true;
            self.stale.add(node as u32)?;
            let member = open.member(node);
            if let Some(then) = member.checkpoint.as_ref().filter(|_| member.checkpoint_power == power) {
                self.differing += usize::from(equal(then.row(), old.row()));
                self.differing -= usize::from(equal(then.row(), new));
            } else {
                (member.checkpoint, member.checkpoint_power) = (Some(old), power);
                self.differing += 1;
            }
        }
        if changed {
            self.find_frontier(open, system)?;
        }
        Ok(changed)
    }

    /// Outdates the readers of the stale members, and of each of those that has no start value to stand in for it.
    /// The roots among them are the frontier.
    fn find_frontier(&mut self, open: &mut Open, system: &System) -> Result<(), Exhausted> {
        let members = open.cycle().members.clone();
        if !open.cycle().untracked && self.stale.len() > members.len() / 2 {
            open.stop_tracking();
        }
        let cycle = open.cycle();
        if cycle.untracked {
            cycle.untracked = cycle.dense || self.stale.len() > members.len() / 8;
            self.frontier.room_for(members.len())?;
            self.frontier.extend(members.clone().filter(|&node| open.is_root(node, system)).map(|node| node as u32));
            members.for_each(|node| open.member(node).current = false);
            return Ok(());
        }
        while let Some(node) = self.stale.pop() {
            for place in 0..open.member(node as usize).readers.len() {
                let reader = open.member(node as usize).readers[place];
                if std::mem::take(&mut open.member(reader as usize).current) {
                    if open.is_root(reader as usize, system) {
                        self.frontier.add(reader)?;
                    }
                    if open.start_kind(reader as usize, system).is_none() {
                        self.stale.add(reader)?;
                    }
                }
            }
            open.forget_readers(node as usize);
        }
        // The order decides which of two undefined members is reported.
        self.frontier.sort_unstable();
        Ok(())
    }
}
