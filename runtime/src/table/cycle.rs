//! The open elements of a system, and the cycles among them.
//!
//! This is the path-based form of the search for strongly connected components. An element is open from when it is
//! first asked for until it has its final value. Reading an open element makes it and all that opened later members of
//! one cycle. A member stays open after its evaluation, until the cycle's first member, its head, is solved.

use std::ops::Range;

use super::store::{Cell, Status};
use super::{Equation, StartKind, System};
use crate::memory::{Exhausted, Grow, Heap, Kept, List, Pile};
use crate::{CycleError, Element, Failure, Reason, Row, Shape};

pub(super) struct Open {
    /// In the order in which they opened.
    pub nodes: List<Node>,
    /// The nodes whose evaluation is under way, innermost last. A member with no start value may be here many times.
    pub path: List<u32>,
    /// Ascending, and disjoint.
    pub cycles: List<Cycle>,
    /// In the order in which they joined a cycle. An inner cycle's come last, since it forms after the outer ones.
    members: List<Member>,
    /// The keys of members.
    keys: Pile,
}

pub(super) struct Node {
    pub cell: Cell,
    /// Until it is a member, this may lie in the frame of the reader that opened it.
    pub key: *const u8,
    pub equation: u32,
    /// Its place among the members, or [`NO_MEMBER`].
    member: u32,
}

const NO_MEMBER: u32 = u32::MAX;

pub(super) struct Member {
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
    /// Its value in an earlier round, whose number is 2 to the power of `checkpoint_power`.
    pub checkpoint: Option<Kept>,
    pub checkpoint_power: u8,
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
    /// Whether those lists have been dropped, so that the next round recomputes every member.
    pub untracked: bool,
    /// Whether they grew too long to be worth keeping again.
    pub dense: bool,
}

impl Member {
    /// What it answers if it has no start value, and what it ends with.
    pub fn newest(&self) -> *const u8 {
        self.latest.as_ref().or(self.previous.as_ref()).expect("a current member has a value").row()
    }
}

impl Cycle {
    /// Lists of readers may always take this much, and `EDGES_PER_MEMBER` more. A cycle that is denser than that
    /// settles in few rounds.
    const FREE_EDGES: usize = 1 << 20;
    const EDGES_PER_MEMBER: usize = 32;
}

impl Open {
    pub fn new() -> Open {
        let (nodes, path, cycles) = (List::new_in(Heap), List::new_in(Heap), List::new_in(Heap));
        Open { nodes, path, cycles, members: List::new_in(Heap), keys: Pile::default() }
    }

    /// Opens an element, and starts its evaluation.
    #[inline]
    pub fn push(&mut self, cell: Cell, key: *const u8, equation: usize) -> Result<(), Exhausted> {
        let node = u32::try_from(self.nodes.len() + 1).map_err(|_| Exhausted(size_of::<Node>()))? - 1;
        self.path.room_for(1)?;
        self.nodes.add(Node { cell, key, equation: equation as u32, member: NO_MEMBER })?;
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
        &mut self.members[self.nodes[node].member as usize]
    }

    pub fn equation<'a>(&self, node: usize, system: &'a System) -> &'a Equation {
        &system.equations[self.nodes[node].equation as usize]
    }

    /// Makes a value the one with which a member answers reads, and gives the one before.
    #[inline]
    pub fn stand(&mut self, node: usize, value: Kept, shape: &Shape) -> Option<Kept> {
        let cell = self.nodes[node].cell;
        // SAFETY: the value and the cell both have the member's shape, and other workers read only cells that are ready.
        unsafe { shape.copy_row(value.row(), cell.value()) };
        cell.set(Status::Standing(node));
        self.member(node).previous.replace(value)
    }

    /// Whether a read of this open node changes nothing about the innermost cycle, or about which start values count.
    #[inline]
    pub fn is_settled_around(&self, node: usize) -> bool {
        self.is_around(node) && self.cycles.last().is_some_and(|last| !(last.has_from && last.used_default))
    }

    /// Whether the innermost cycle holds this node and all that opened after it.
    fn is_around(&self, node: usize) -> bool {
        self.cycles.last().is_some_and(|last| last.members.start <= node && last.members.end == self.nodes.len())
    }

    /// The kind of start value that counts for a member of the innermost cycle.
    pub fn start_kind(&self, node: usize, system: &System) -> Option<StartKind> {
        let (kind, _) = self.equation(node, system).start?;
        (kind == StartKind::From || self.cycles.last().is_some_and(|cycle| !cycle.has_from)).then_some(kind)
    }

    /// Notes that the innermost evaluation reads this open node.
    pub fn read(&mut self, node: usize, system: &System) -> Result<(), Exhausted> {
        if !self.is_around(node) {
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
                merged.dense |= inner.dense;
                self.cycles.pop();
            } else {
                merged.members.start -= 1;
                let equation = self.equation(merged.members.start, system);
                merged.has_from |= matches!(equation.start, Some((StartKind::From, _)));
                self.enrol(merged.members.start, equation)?;
            }
        }
        self.cycles.add(merged)
    }

    fn enrol(&mut self, node: usize, equation: &Equation) -> Result<(), Exhausted> {
        let node = &mut self.nodes[node];
        // SAFETY: a node that is in no cycle is in progress, so its key is still there.
        node.key = unsafe { self.keys.keep(node.key, &equation.key) }?;
        self.members.add(Member {
            previous: None,
            latest: None,
            current: false,
            active: 1,
            starting: false,
            readers: List::new_in(Heap),
            checkpoint: None,
            checkpoint_power: 0,
        })?;
        node.member = self.members.len() as u32 - 1;
        Ok(())
    }

    /// Notes that the innermost evaluation reads this member of its own cycle.
    #[inline]
    pub fn add_reader(&mut self, node: usize) -> Result<(), Exhausted> {
        if self.cycle().untracked { Ok(()) } else { self.track_reader(node) }
    }

    fn track_reader(&mut self, node: usize) -> Result<(), Exhausted> {
        let reader = *self.path.last().expect("only an evaluation can reach an open element");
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
            cycle.dense = true;
            self.stop_tracking();
        }
        Ok(())
    }

    pub fn stop_tracking(&mut self) {
        self.cycle().untracked = true;
        self.cycle().members.clone().for_each(|node| self.forget_readers(node));
    }

    pub fn forget_readers(&mut self, node: usize) {
        let readers = &mut self.member(node).readers;
        let count = readers.len();
        readers.clear();
        self.cycle().edges -= count;
    }

    /// Ends the innermost evaluation.
    #[inline]
    pub fn leave(&mut self) {
        let node = self.path.pop().expect("an evaluation is under way");
        if let Some(member) = self.members.get_mut(self.nodes[node as usize].member as usize) {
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

    /// Closes the nodes from this one on, which no earlier cycle includes. A member that is not current is forgotten.
    pub fn close_from(&mut self, first: usize, status: Status) {
        let members = self.nodes[first..].iter().filter(|node| node.member != NO_MEMBER).count();
        for node in self.nodes.drain(first..) {
            let outdated = self.members.get(node.member as usize).is_some_and(|member| !member.current);
            node.cell.set(if outdated { Status::Empty } else { status });
        }
        self.members.truncate(self.members.len() - members);
        while self.cycles.last().is_some_and(|cycle| cycle.members.end > first) {
            self.cycles.pop();
        }
    }

    pub fn report(&self, error: CycleError, nodes: impl ExactSizeIterator<Item = usize>, system: &System) -> Reason {
        let count = nodes.len();
        let element = |node: usize| {
            let (key, equation) = (self.nodes[node].key, self.nodes[node].equation as usize);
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
