//! What the compiler tells the runtime about a system of equations.

use std::sync::atomic::AtomicPtr;

use crate::{Shape, Worker};

/// `(worker, environment, key, result)`: stores a row at `result`, or gives true if it fails. It closes the slots that
/// it opens, and may leave anything on the hyper-stack.
pub type Entry = unsafe extern "C" fn(&mut Worker, *mut u8, *const u8, *mut u8) -> bool;

pub struct Equation {
    /// Of the record of its indices.
    pub key: Shape,
    pub value: Shape,
    pub element: Entry,
    pub start: Option<(StartKind, Entry)>,
    /// For int indices: ignores its key, and gives the least and the greatest value of each index in turn. It is only
    /// a hint, and may fail.
    pub bounds: Option<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartKind {
    /// Counts only in a cycle that has no `From`.
    Default,
    From,
}

pub struct System {
    pub(super) site: usize,
    pub(super) equations: Vec<Equation>,
    /// For each equation, a view that holds no cell. All lead to `_no_cells`.
    pub(super) empty_views: Vec<AtomicPtr<i64>>,
    _no_cells: Vec<i64>,
}

impl System {
    /// `site` names the system in a [`crate::Reason::Cycle`].
    pub fn new(site: usize, equations: Vec<Equation>) -> System {
        let rank = equations.iter().map(|equation| equation.key.leaves.len()).max().unwrap_or(0);
        let mut no_cells = vec![0; 1 + 2 * rank];
        let empty_views = equations.iter().map(|_| AtomicPtr::new(no_cells.as_mut_ptr())).collect();
        System { site, equations, empty_views, _no_cells: no_cells }
    }
}
