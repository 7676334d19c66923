//! The frame of a kernel: its arguments, its main loop and its results.
//!
//! A kernel's parameter is the address of a block that has a vector for each result, and then a word for each
//! argument. The first argument is the number of trips, which is at least the number of lanes. Unless that divides
//! it, the last vector overlaps the one before.

use rustc_hash::FxHashMap;

use super::Source;
use super::checks::Alarms;
use super::reductions::Reduction;
use super::shapes::{Lanes, Line, Shape};
use crate::build::Builder;
use crate::ir::*;
use crate::range::Range;

pub const RESULT_BYTES: i32 = 64;

pub fn argument_offset(results: usize, number: usize) -> i32 {
    results as i32 * RESULT_BYTES + 8 * number as i32
}

#[derive(Clone, Copy)]
pub struct Plan {
    /// Of a register.
    pub bits: u32,
    /// How many trips run at once. A value takes as many registers as that needs.
    pub lanes: u32,
    /// The narrowest lane that ints may have.
    pub narrowest: Lane,
}

pub struct Kernel {
    pub function: Function,
    pub lanes: u32,
    /// Values of the caller.
    pub arguments: Vec<Value>,
    /// The first lane of each result.
    pub results: Vec<Cell>,
    pub gathers: bool,
    /// Whether it would do less for each trip with twice the lanes.
    pub wants_more_lanes: bool,
}

/// Estimates in instructions, for one vector's worth of trips.
#[derive(Default)]
pub struct Costs {
    pub scalar: u64,
    pub vector: u64,
    /// Of loading and storing lane by lane.
    pub scattered: u64,
    /// How often the current block is taken to run.
    pub weight: u64,
}

/// Writes a kernel. A method gives `None` if it meets something that cannot have lanes.
pub struct Writer<'a> {
    pub source: Source<'a>,
    pub plan: Plan,
    pub code: Builder,
    /// The operation that gives each of the body's values.
    pub definitions: FxHashMap<Value, &'a Op>,
    pub shapes: FxHashMap<Value, Shape>,
    pub trips: Value,
    /// The number of trips before the current vector.
    pub offset: Value,
    /// The lanes that run, unless all do.
    pub mask: Option<Lanes>,
    /// Whether the current block may be skipped in some trips.
    pub conditional: bool,
    /// Whether it is in an inner loop.
    pub nested: bool,
    /// Whether the body has bet already that its ints are small, by storing narrow cells.
    pub stores_narrow: bool,
    /// The ascending access that gains most from alignment, and whether it is a store.
    pub stream: Option<(Address, Cell, bool)>,
    pub wants_more_lanes: bool,
    pub alarms: Alarms,
    pub costs: Costs,
    caller: &'a Builder,
    block: Value,
    arguments: Vec<Value>,
}

/// A kernel for the source, of which `each` is the caller's scalar form, if one is possible and looks faster.
pub fn write(caller: &Builder, each: &For, source: Source, reductions: &[Reduction], plan: Plan) -> Option<Kernel> {
    let mut code = Builder::default();
    let block = code.fresh(Ty::Int);
    let trips = code.load(Address::at(block, argument_offset(reductions.len(), 0)), Cell::Int);
    code.refine(trips, Range::new(plan.lanes.into(), caller.facts().difference(each.end, each.start).high));
    let mut definitions = FxHashMap::default();
    source.each.body.walk(&mut |inst| definitions.extend(inst.results.iter().map(|&result| (result, &inst.op))));
    let mut writer = Writer {
        source,
        plan,
        code,
        definitions,
        shapes: FxHashMap::default(),
        trips,
        offset: trips,
        mask: None,
        conditional: false,
        nested: false,
        stores_narrow: source.each.body.any(|op| matches!(op, Op::Store(_, Cell::Narrow { .. }, _))),
        stream: None,
        wants_more_lanes: false,
        alarms: Alarms::default(),
        costs: Costs { weight: 1, ..Costs::default() },
        caller,
        block,
        arguments: Vec::new(),
    };
    let indices = Range::new(caller.range(each.start).low, caller.range(each.end).high - 1);
    let totals = writer.main_loop(each.start, indices, reductions)?;
    let results = writer.store_results(reductions, totals)?;

    let Writer { code, costs, arguments, wants_more_lanes, .. } = writer;
    let (types, body) = code.finish(Vec::new());
    let name = format!("{}.lanes{}", source.function.name, plan.lanes);
    let function = Function { name, types, params: vec![block], entry: true, results: Vec::new(), body };
    let gathers = 8 * costs.scattered > costs.scalar / u64::from(plan.lanes);
    let pays = costs.vector + costs.scattered < costs.scalar && function.vector_bits().is_some();
    pays.then_some(Kernel { function, lanes: plan.lanes, arguments, results, gathers, wants_more_lanes })
}

impl<'a> Writer<'a> {
    /// The operation that gives a value, if it is in the body.
    pub fn definition(&self, value: Value) -> Option<&'a Op> {
        self.definitions.get(&value).copied()
    }

    pub fn get(&mut self, value: Value) -> Shape {
        if let Some(shape) = self.shapes.get(&value) {
            return shape.clone();
        }
        let shape = self.import(self.source.values[value.0 as usize].expect("a value is defined before it is used"));
        self.shapes.insert(value, shape.clone());
        shape
    }

    /// Makes a value of the caller an argument, unless it is a constant.
    fn import(&mut self, value: Value) -> Shape {
        let (ty, range) = (self.caller.type_of(value), self.caller.range(value));
        if let Some(bits) = self.caller.bits(value) {
            return self.constant(ty, bits);
        }
        self.arguments.push(value);
        let address = Address::at(self.block, argument_offset(self.source.each.state.len(), self.arguments.len()));
        if ty == Ty::Float {
            let vector = self.vector_type(Lane::F64);
            let broadcast = self.code.outermost(|code| code.emit(Op::Broadcast(address), &[vector])[0]);
            return self.repeated(broadcast, Range::FULL).into();
        }
        let argument = self.code.outermost(|code| {
            let word = code.load(address, Cell::Int);
            code.refine(word, range);
            if ty == Ty::Bool { code.compare(Comparison::NotEqual, word, 0) } else { word }
        });
        self.uniform(argument)
    }

    /// Gives the lanes' totals of each reduction.
    fn main_loop(&mut self, start: Value, indices: Range, reductions: &[Reduction]) -> Option<Vec<Lanes>> {
        let (each, lanes) = (self.source.each, i64::from(self.plan.lanes));
        let origin = self.import(start).uniform()?;
        self.shapes.insert(each.index, Line { origin, stride: 1, range: indices }.into());

        let (zero, last) = (self.code.int(0), self.code.binary(Binary::Subtract, self.trips, lanes));
        self.code.open_loop(true);
        let [offset, following] = [Ty::Int; 2].map(|ty| self.code.fresh(ty));
        self.code.refine(offset, Range::new(0, self.code.range(last).high));
        self.offset = offset;
        let carried = self.accumulate(each, reductions, self.trips)?;

        let more = self.code.compare(Comparison::Less, offset, last);
        let next = [self.code.binary(Binary::Min, following, last), self.code.binary(Binary::Add, following, lanes)];
        let body = self.code.close([&[more], &next[..], &carried.next[..]].concat()).block;
        // Where trips may repeat, the second vector starts at a multiple of its size in memory, and so do the rest.
        let aligns = reductions.iter().all(Reduction::is_idempotent)
            && !each.body.any(|op| matches!(op, Op::For(_) | Op::While { .. }));
        let skew = self.stream.filter(|_| aligns).map_or(zero, |(address, cell, _)| {
            let byte = self.code.binary(Binary::Add, address.base, i64::from(address.offset));
            let number = self.code.binary(Binary::ShiftRightLogical, byte, i64::from(cell.bytes().ilog2()));
            self.code.binary(Binary::And, number, i64::from(self.width(cell.lane())) - 1)
        });
        let second = self.code.binary(Binary::Subtract, lanes, skew);
        let state = [&[offset, following], &carried.state[..]].concat();
        let initial = [&[zero, second], &carried.initial[..]].concat();
        let types = self.code.types_of(&state);
        let results = self.code.emit(Op::While { state, initial, body }, &types);
        Some(Lanes::regroup(&carried.like, &results[2..]))
    }

    fn store_results(&mut self, reductions: &[Reduction], totals: Vec<Lanes>) -> Option<Vec<Cell>> {
        let mut cells = Vec::new();
        for (number, (reduction, total)) in reductions.iter().zip(totals).enumerate() {
            let cell = total.lane.cell();
            let (address, total) =
                (Address::at(self.block, number as i32 * RESULT_BYTES), self.across(reduction, total)?);
            self.code.emit(Op::StoreVector(Access { address, cell, mask: None }, total), &[]);
            cells.push(cell);
        }
        self.settle();
        Some(cells)
    }
}
