//! The open elements of a system, and the cycles among them.
//!
//! This is the path-based form of the search for strongly connected components. An element is open from when it is
//! first asked for until it has its final value. Reading an open element makes it and all that opened later members of
//! one cycle. A member stays open after its evaluation, until the cycle's first member, its head, is solved.

use std::ops::Range;

use super::store::{Cell, Status};
use super::{StartKind, System};
use crate::memory::{Exhausted, Grow, Heap, Kept, List, Owned};
use crate::{CycleError, Element, Failure, Reason, Row};

pub(super) struct Open {
    /// In the order in which they opened.
    pub nodes: List<Node>,
    /// The nodes whose evaluation is under way, innermost last. A member with no start value may be here many times.
    pub path: List<u32>,
    /// Ascending, and disjoint.
    pub cycles: List<Cycle>,
}

pub(super) struct Node {
    pub cell: Cell,
    /// Until it is a member, this may lie in the frame of the reader that opened it.
    pub key: *const u8,
    pub equation: usize,
    member: Option<Owned<Member>>,
}

pub(super) struct Member {
    _key: Kept,
    /// Its value of the round before, at first its start value. A member with no start value has none.
    pub previous: Option<Kept>,
    /// Its value in this round.
    pub latest: Option<Kept>,
    /// Whether evaluating it in this round would give nothing new.
    pub current: bool,
    /// How often it is on the path.
    pub active: u32,
    /// Whether its start value is being computed.
    pub starting: bool,
    /// The members that have read it since it last changed, perhaps more than once.
    pub readers: List<u32>,
    /// Its value in an earlier round, with that round's number.
    pub checkpoint: Option<(u64, Kept)>,
}

#[derive(Default)]
pub(super) struct Cycle {
    pub members: Range<usize>,
    pub has_from: bool,
    pub used_default: bool,
    pub past_first_round: bool,
    /// Whether members have joined that the earlier rounds should have included.
    pub outgrown: bool,
    /// The total length of the members' lists of readers.
    pub edges: usize,
    /// Whether those lists grew too long and were dropped, so that each round recomputes every member.
    pub untracked: bool,
}

impl Member {
    /// What it answers if it has no start value, and what it ends with.
    pub fn newest(&self) -> *const u8 {
        self.latest.as_ref().or(self.previous.as_ref()).expect("a current member has a value").row
    }
}

impl Cycle {
    /// Lists of readers may always take this much, and `EDGES_PER_MEMBER` more. A cycle that is denser than that
    /// settles in few rounds.
    const FREE_EDGES: usize = 1 << 22;
    const EDGES_PER_MEMBER: usize = 32;
}

impl Open {
    pub fn new() -> Open {
        Open { nodes: List::new_in(Heap), path: List::new_in(Heap), cycles: List::new_in(Heap) }
    }

    /// Opens an element, and starts its evaluation.
    #[inline]
    pub fn push(&mut self, cell: Cell, key: *const u8, equation: usize) -> Result<(), Exhausted> {
        let node = u32::try_from(self.nodes.len()).map_err(|_| Exhausted(size_of::<Node>()))?;
        self.path.room_for(1)?;
        self.nodes.add(Node { cell, key, equation, member: None })?;
        self.path.push(node);
        cell.set(Status::Open(node as usize));
        Ok(())
    }

    /// The head of the cycle of a node whose first evaluation has just ended.
    pub fn head(&self, node: usize) -> Option<usize> {
        self.cycles.last().filter(|cycle| node < cycle.members.end).map(|cycle| cycle.members.start)
    }

    /// The innermost cycle, which is the one that any member being read or evaluated is in.
    pub fn cycle(&mut self) -> &mut Cycle {
        self.cycles.last_mut().expect("a member is in a cycle")
    }

    pub fn member(&mut self, node: usize) -> &mut Member {
        self.nodes[node].member.as_mut().expect("each node in a cycle is a member")
    }

    /// The kind of start value that counts for a member of the innermost cycle.
    pub fn start_kind(&self, node: usize, system: &System) -> Option<StartKind> {
        let (kind, _) = system.equations[self.nodes[node].equation].start?;
        (kind == StartKind::From || self.cycles.last().is_some_and(|cycle| !cycle.has_from)).then_some(kind)
    }

    /// Notes that the innermost evaluation reads this open node.
    pub fn read(&mut self, node: usize, system: &System) -> Result<(), Exhausted> {
        if !self.cycles.last().is_some_and(|last| last.members.start <= node && last.members.end == self.nodes.len()) {
            self.merge_from(node, system)?;
        }
        self.add_reader(node)
    }

    fn merge_from(&mut self, node: usize, system: &System) -> Result<(), Exhausted> {
        let mut merged = Cycle { members: self.nodes.len()..self.nodes.len(), ..Cycle::default() };
        while node < merged.members.start {
            if let Some(inner) = self.cycles.last().filter(|inner| inner.members.end == merged.members.start) {
                merged.members.start = inner.members.start;
                merged.has_from |= inner.has_from;
                merged.used_default |= inner.used_default;
                merged.outgrown |= inner.outgrown || inner.past_first_round;
                merged.edges += inner.edges;
                merged.untracked |= inner.untracked;
                self.cycles.pop();
            } else {
                merged.members.start -= 1;
                let node = &mut self.nodes[merged.members.start];
                let equation = &system.equations[node.equation];
                merged.has_from |= matches!(equation.start, Some((StartKind::From, _)));
                // SAFETY: a node that is in no cycle is in progress, so its key is still there.
                let key = unsafe { Kept::new(node.key, &equation.key) }?;
                let (row, readers) = (key.row, List::new_in(Heap));
                node.member = Some(Heap::own(Member {
                    _key: key,
                    previous: None,
                    latest: None,
                    current: false,
                    active: 1,
                    starting: false,
                    readers,
                    checkpoint: None,
                })?);
                node.key = row;
            }
        }
        self.cycles.add(merged)
    }

    fn add_reader(&mut self, node: usize) -> Result<(), Exhausted> {
        let reader = *self.path.last().expect("only an evaluation can reach an open element");
        if self.cycle().untracked {
            return Ok(());
        }
        let readers = &mut self.member(node).readers;
        let before = readers.len();
        if readers.last() == Some(&reader) {
            return Ok(());
        }
        if before == readers.capacity() {
            readers.sort_unstable();
            readers.dedup();
            readers.room_for(readers.len())?;
        }
        readers.add(reader)?;
        let after = readers.len();
        let cycle = self.cycle();
        cycle.edges = cycle.edges + after - before;
        if cycle.edges > Cycle::FREE_EDGES + Cycle::EDGES_PER_MEMBER * cycle.members.len() {
            cycle.untracked = true;
            cycle.members.clone().for_each(|node| drop(self.take_readers(node)));
        }
        Ok(())
    }

    pub fn take_readers(&mut self, node: usize) -> List<u32> {
        let readers = std::mem::replace(&mut self.member(node).readers, List::new_in(Heap));
        self.cycle().edges -= readers.len();
        readers
    }

    /// Ends the innermost evaluation.
    #[inline]
    pub fn leave(&mut self) {
        let node = self.path.pop().expect("an evaluation is under way");
        if let Some(member) = &mut self.nodes[node as usize].member {
            member.active -= 1;
        }
    }

    /// For a member with no start value that is about to be evaluated: where it is on the path, if nothing
    /// between there and here has a start value either.
    pub fn vicious_circle(&mut self, node: usize, system: &System) -> Option<usize> {
        if self.member(node).active == 0 {
            return None;
        }
        let ends_it = |&other: &u32| other as usize == node || self.start_kind(other as usize, system).is_some();
        self.path.iter().rposition(ends_it).filter(|&place| self.path[place] as usize == node)
    }

    /// Closes the nodes from this one on, which no earlier cycle includes.
    pub fn close_from(&mut self, first: usize, status: Status) {
        self.nodes.drain(first..).for_each(|node| node.cell.set(status));
        while self.cycles.last().is_some_and(|cycle| cycle.members.end > first) {
            self.cycles.pop();
        }
    }

    pub fn report(&self, error: CycleError, nodes: impl ExactSizeIterator<Item = usize>, system: &System) -> Reason {
        let count = nodes.len();
        let element = |node: usize| {
            let Node { key, equation, .. } = self.nodes[node];
            // SAFETY: an open node's key is live.
            Element { equation, key: unsafe { Row::copy(key, Some(&system.equations[equation].key)) } }
        };
        Reason::Cycle {
            system: system.site,
            error,
            members: nodes.take(Failure::MOST_MEMBERS).map(element).collect(),
            count,
        }
    }
}
