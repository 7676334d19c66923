//! Keeps the process within its memory, so that runaway recursion ends in an error and not a signal.
//!
//! The interpreter announces roughly what it is about to allocate. Whenever that adds up to a few megabytes, the
//! process's true size is compared with the ceiling.

use std::cell::Cell;

use crystal_core::Limit;

use crate::datum::Datum;
use crate::stop::{Outcome, Stop};

const CHECK_INTERVAL: usize = 4 << 20;
/// More stack than any one step of evaluation needs.
const STACK_MARGIN: usize = 256 << 10;
const STACK_SEGMENT: usize = 16 << 20;

pub struct Memory {
    ceiling: usize,
    unchecked: Cell<usize>,
}

impl Memory {
    pub fn new(allowance: usize) -> Memory {
        let size = process_size();
        let room = |limit, used: usize| Some(figure("limits", limit)?.saturating_sub(used));
        let address_space = figure("status", "VmSize:").unwrap_or(0) << 10;
        let rooms = [room("Max data size", size), room("Max address space", address_space)];
        let allowance = rooms.into_iter().flatten().fold(allowance, usize::min);
        // An eighth is held back for what is announced too late or too low, and for reporting the fault.
        Memory { ceiling: size.saturating_add(allowance / 8 * 7), unchecked: Cell::new(0) }
    }

    pub fn claim(&self, bytes: usize) -> Outcome<()> {
        if self.has_room(bytes) { Ok(()) } else { Err(Stop::limit(Limit::Memory)) }
    }

    pub fn claim_items(&self, count: usize) -> Outcome<()> {
        self.claim(count.saturating_mul(size_of::<Datum>()))
    }

    pub fn push<T>(&self, items: &mut Vec<T>, item: T) -> Outcome<()> {
        if items.len() == items.capacity() {
            self.claim(size_of_val(items.as_slice()))?;
        }
        items.push(item);
        Ok(())
    }

    /// Runs one step of evaluation, on a new segment of stack if this one is nearly full.
    pub fn step<T>(&self, step: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        // About what a binding or an entry of a table takes.
        self.claim(64)?;
        if stacker::remaining_stack().is_some_and(|left| left > STACK_MARGIN) {
            step()
        } else if self.has_room(STACK_SEGMENT) {
            stacker::grow(STACK_SEGMENT, step)
        } else {
            Err(Stop::limit(Limit::Stack))
        }
    }

    fn has_room(&self, bytes: usize) -> bool {
        let unchecked = self.unchecked.get().saturating_add(bytes);
        let due = unchecked >= CHECK_INTERVAL;
        self.unchecked.set(if due { 0 } else { unchecked });
        !due || process_size().saturating_add(bytes) <= self.ceiling
    }
}

/// The bytes of private, writable memory. Where the system does not tell, only single large claims are refused.
fn process_size() -> usize {
    figure("status", "VmData:").unwrap_or(0) << 10
}

/// The number after this name in one of the system's files about the process.
fn figure(file: &str, name: &str) -> Option<usize> {
    let text = std::fs::read_to_string(format!("/proc/self/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}
