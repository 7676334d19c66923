//! Axes become counted loops over *positions* from 0, so that no end, however extreme, can overflow a counter.

use crystal_loops::{Order, Value};
use crystal_machine::{Atom, Axis, Block, End, Interval, Op, Port, Reg};

use super::Lowerer;
use super::interior::{Dependence, Interior, Settlement};
use crate::builder::{Builder, HUGE};

/// The indices of an axis, in its order.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: Value,
    /// From 0 to [`HUGE`].
    pub count: Value,
    pub down: bool,
}

/// An int that starts here at position 0, and moves by one with each position.
#[derive(Clone, Copy)]
pub struct Line {
    pub start: Value,
    pub down: bool,
}

impl Line {
    pub fn at(self, code: &Builder, position: Value) -> Value {
        if self.down { code.sub(self.start, position) } else { code.add(self.start, position) }
    }
}

impl Extent {
    pub fn line(&self) -> Line {
        Line { start: self.first, down: self.down }
    }

    pub fn index(&self, code: &Builder, position: Value) -> Value {
        self.line().at(code, position)
    }

    pub fn words(extents: &[Extent]) -> Vec<Value> {
        extents.iter().flat_map(|extent| [extent.first, extent.count]).collect()
    }

    /// The same extents in a task, which has its own copy of their words.
    pub fn with_words(extents: &[Extent], words: &[Value]) -> Vec<Extent> {
        let copy = |(extent, words): (&Extent, &[Value])| Extent { first: words[0], count: words[1], ..*extent };
        extents.iter().zip(words.chunks(2)).map(copy).collect()
    }
}

/// The positions from the first up to but not including the second.
pub type Positions = (Value, Value);

impl<'a> Lowerer<'a> {
    pub(super) fn range(&self, atom: Atom) -> Interval {
        match atom {
            Atom::Reg(reg) => self.program[reg].range,
            Atom::Scalar(_) => atom.int().map_or(Interval::ANY, Interval::point),
        }
    }

    pub(super) fn extent(&mut self, axis: &Axis) -> Extent {
        let (start, step) = if axis.down { (axis.high, -1) } else { (axis.low, 1) };
        let first = self.code.add(self.word(start.value), if start.strict { step } else { 0 });
        Extent { first, count: self.count(axis.low, axis.high), down: axis.down }
    }

    /// How many ints lie between two ends, or [`HUGE`] if there are more.
    pub(super) fn count(&mut self, low: End, high: End) -> Value {
        let code = self.code;
        let ends = 1 - i64::from(low.strict) - i64::from(high.strict);
        let (lows, highs) = (self.range(low.value), self.range(high.value));
        let least = i128::from(highs.low) - i128::from(lows.high);
        let most = i128::from(highs.high) - i128::from(lows.low);
        let (low, high) = (self.word(low.value), self.word(high.value));
        let mut gap = code.sub(high, low);
        if most > i64::MAX.into() {
            gap = code.select(code.and(code.lt(low, high), code.lt(gap, 0)), HUGE, gap);
        }
        if least <= i64::MIN.into() {
            gap = code.select(code.lt(high, low), -1, gap);
        }
        if most >= HUGE.into() {
            gap = code.min(gap, HUGE - 1);
        }
        let count = code.add(gap, ends);
        if least + i128::from(ends) < 0 { code.max(count, 0) } else { count }
    }

    /// Gives an axis's register its index at a position.
    pub(super) fn arrive(&mut self, axis: &Axis, extent: &Extent, position: Value) {
        self.bind(&[axis.index], &[extent.index(self.code, position)]);
    }

    /// A loop that carries some state, and that of the ports.
    pub(super) fn carrying(
        &mut self,
        positions: Positions,
        initial: &[Value],
        ports: &[Port],
        order: Order,
        trip: impl FnOnce(&mut Self, Value, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let reduces = ports.iter().all(|port| self.scope.sinks[port].is_reduction());
        let outer = std::mem::take(&mut self.scope.ordered);
        let last = self.code.fold(positions, &[initial, &self.port_state(ports)].concat(), |position, state| {
            let state = self.resume_ports(ports, state.to_vec());
            let next = [trip(self, position, state), self.port_state(ports)].concat();
            (next, if reduces && !self.scope.ordered && !self.options.traced { order } else { Order::Sequential })
        });
        self.scope.ordered |= outer;
        self.resume_ports(ports, last)
    }

    /// A loop in which each trip runs `body` once or, through further loops, many times.
    pub(super) fn around(
        &mut self,
        positions: Positions,
        body: &Block,
        order: Order,
        trip: impl FnOnce(&mut Self, Value),
    ) {
        self.carrying(positions, &[], &self.ports_of([body]), order, |this, position, state| {
            trip(this, position);
            state
        });
    }

    /// The innermost loop of a space. Each trip is a processor that runs `body` in a frame, and hands its position
    /// and results to `finish`.
    pub(super) fn processors(
        &mut self,
        (start, end): Positions,
        indices: &[(Reg, Line)],
        body: &'a Block,
        dependence: Dependence,
        finish: &dyn Fn(Value, &[Value]),
    ) {
        let flags = self.take_flags(body);
        let order = if dependence == Dependence::None { Order::Independent } else { Order::Sequential };
        let run = |this: &mut Self, positions, order, settled: Option<&Settlement>| {
            let mark = this.top();
            this.around(positions, body, order, |this, position| {
                finish(position, &this.processor(position, indices, body, settled, mark));
            });
        };
        match self.interior((start, end), indices, body, dependence) {
            None => run(self, (start, end), if self.scope.in_lanes { Order::Sequential } else { order }, None),
            Some(interior) => self.split((start, end), interior, body, &|this, positions, settled| match settled {
                Some(settled) => run(this, positions, order, Some(settled)),
                None => run(this, positions, Order::Sequential, Some(&Settlement::default())),
            }),
        }
        self.restore_flags(flags, (start, end));
    }

    /// Runs a loop's processors in order: those of its interior with what is settled, and those of its border without.
    pub(super) fn split(
        &mut self,
        (start, end): Positions,
        interior: Interior,
        body: &Block,
        run: &dyn Fn(&mut Self, Positions, Option<&Settlement>),
    ) {
        let (code, Interior { positions: (low, high), has_border, settled }) = (self.code, interior);
        if !has_border {
            if (low, high) != (start, end) {
                let is_whole = code.and(code.eq(low, start), code.eq(high, end));
                code.check(code.or(is_whole, code.le(end, start)), Default::default());
            }
            return run(self, (start, end), Some(&settled));
        }
        let low = code.min(low, end);
        let high = code.max(code.min(high, end), low);
        // One copy of the border's code serves both sides.
        self.around((code.value(0), code.value(2)), body, Order::Sequential, |this, side| {
            let is_first = code.eq(side, 0);
            run(this, (code.select(is_first, start, high), code.select(is_first, low, end)), None);
            run(this, (low, code.select(is_first, high, low)), Some(&settled));
        });
    }

    /// A port that every processor sends to has been sent to if there are any, so their loop need not track it.
    fn take_flags(&mut self, body: &Block) -> Vec<(Port, Value)> {
        let always =
            body.steps.iter().filter_map(|step| if let Op::Send { port, .. } = step.op { Some(port) } else { None });
        always.filter_map(|port| Some((port, self.sink(port).take_flag()?))).collect()
    }

    fn restore_flags(&mut self, flags: Vec<(Port, Value)>, (start, end): Positions) {
        for (port, before) in flags {
            self.sink(port).sent = Some(self.code.or(before, self.code.lt(start, end)));
        }
    }

    /// Runs the processor at a position, with what a survey has settled if there was one, and gives its results.
    pub(super) fn processor(
        &mut self,
        position: Value,
        indices: &[(Reg, Line)],
        body: &'a Block,
        settled: Option<&Settlement>,
        mark: Value,
    ) -> Vec<Value> {
        let code = self.code;
        self.scope.positions.insert(indices[0].0, position);
        indices.iter().for_each(|&(index, line)| self.bind(&[index], &[line.at(code, position)]));
        // The tuples that earlier processors gave have to stay.
        let mark = if self.row(&body.results).is_flat() { mark } else { self.top() };
        let Some(settled) = settled else { return self.frame(body, mark) };
        self.scope.settled = settled.iter().map(|(&reg, settled)| (reg, settled.at(code, position))).collect();
        if let Some(diagonals) = &self.scope.diagonals {
            self.scope.settled.extend(diagonals.operands(code, self.scope.positions[&diagonals.rows]));
        }
        self.scope.in_lanes = true;
        let results = self.frame(body, mark);
        (self.scope.settled, self.scope.in_lanes) = Default::default();
        results
    }

    /// The processors of one axis that give no results.
    pub(super) fn along(
        &mut self,
        axis: &Axis,
        extent: &Extent,
        positions: Positions,
        body: &'a Block,
        dependence: Dependence,
    ) {
        self.processors(positions, &[(axis.index, extent.line())], body, dependence, &|_, _| {});
    }
}
