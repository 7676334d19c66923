//! The frame of a kernel: its arguments, its versions, their main loops and its results.
//!
//! A kernel's parameter is the address of a block that has a vector for each result, and then a word for each
//! argument. The first argument is the number of trips, which chooses the version. Unless the version's lanes divide
//! that number, its last vector overlaps the one before.

use rustc_hash::FxHashMap;

use super::Source;
use super::checks::Alarms;
use super::plans::Plan;
use super::reductions::Reduction;
use super::shapes::{Lanes, Line, Shape};
use crate::build::Builder;
use crate::ir::*;
use crate::range::Range;

pub const RESULT_BYTES: i32 = 64;

pub fn argument_offset(results: usize, number: usize) -> i32 {
    results as i32 * RESULT_BYTES + 8 * number as i32
}

pub struct Kernel {
    pub function: Function,
    /// Of its versions, the widest first.
    pub plans: Vec<Plan>,
    /// Values of the caller.
    pub arguments: Vec<Value>,
    /// The first lane of each result.
    pub results: Vec<Cell>,
    pub gathers: bool,
}

/// A kernel's code for one plan.
struct Version {
    plan: Plan,
    body: Block,
    results: Vec<Cell>,
    gathers: bool,
    /// Whether it would do less for each trip with twice the lanes.
    wants_more_lanes: bool,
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
    pub code: &'a mut Builder,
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
    /// The consecutive cells that every trip has loaded or stored so far, by the address of the first lane.
    pub reached: Vec<Address>,
    /// For the masks of loaded bools, the same as 0 or 1.
    pub truths: FxHashMap<Vec<Value>, Lanes>,
    pub wants_more_lanes: bool,
    pub alarms: Alarms,
    pub costs: Costs,
    caller: &'a Builder,
    block: Value,
    arguments: &'a mut Vec<Value>,
}

/// A kernel for the source, of which `each` is the caller's scalar form, if one is possible and looks faster.
pub fn write(caller: &Builder, each: &For, source: Source, reductions: &[Reduction], plans: &[Plan]) -> Option<Kernel> {
    let (mut code, mut arguments) = (Builder::default(), Vec::new());
    let block = code.fresh(Ty::Int);
    let count = Address::at(block, argument_offset(reductions.len(), 0));
    let mut definitions = FxHashMap::default();
    source.each.body.walk(&mut |inst| definitions.extend(inst.results.iter().map(|&result| (result, &inst.op))));
    let mut version = |plan: Plan| {
        let trips = code.load(count, Cell::Int);
        let most = if plan.partial { plan.lanes.into() } else { caller.facts().difference(each.end, each.start).high };
        code.refine(trips, Range::new(plan.fewest_trips().into(), most));
        let mut writer = Writer {
            source,
            plan,
            code: &mut code,
            definitions: definitions.clone(),
            shapes: FxHashMap::default(),
            trips,
            offset: trips,
            mask: None,
            conditional: false,
            nested: false,
            stores_narrow: source.each.body.any(|op| matches!(op, Op::Store(_, Cell::Narrow { .. }, _))),
            stream: None,
            reached: Vec::new(),
            truths: FxHashMap::default(),
            wants_more_lanes: false,
            alarms: Alarms::default(),
            costs: Costs { weight: 1, ..Costs::default() },
            caller,
            block,
            arguments: &mut arguments,
        };
        let results = writer.version(each, reductions);
        let Writer { costs, wants_more_lanes, .. } = writer;
        let (body, gathers) = (code.restart(), 8 * costs.scattered > costs.scalar / u64::from(plan.lanes));
        let pays = costs.vector + costs.scattered < costs.scalar && !(plan.partial && gathers);
        Some(Version { plan, body, results: results.filter(|_| pays)?, gathers, wants_more_lanes })
    };
    let mut versions: Vec<_> = plans.iter().copied().map_while(&mut version).collect();
    if versions.first()?.wants_more_lanes {
        versions.splice(..0, version(Plan { lanes: 2 * plans[0].lanes, ..plans[0] }));
    }
    let (results, gathers) = (versions[0].results.clone(), versions[0].gathers);
    versions.retain(|version| version.results == results);
    let plans: Vec<_> = versions.iter().map(|version| version.plan).collect();

    let mut body = versions.pop()?.body;
    for Version { plan, body: then, .. } in versions.into_iter().rev() {
        let trips = code.load(count, Cell::Int);
        let condition = code.compare(Comparison::LessEqual, i64::from(plan.fewest_trips()), trips);
        code.emit(Op::If { condition, then, otherwise: body }, &[]);
        body = code.restart();
    }
    let (name, types) = (format!("{}.lanes{}", source.function.name, plans[0].lanes), code.finish(Vec::new()).0);
    let function = Function { name, types, params: vec![block], entry: true, results: Vec::new(), body };
    function.vector_bits().is_some().then_some(Kernel { function, plans, arguments, results, gathers })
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
        let outer = self.source.values[value.0 as usize].expect("a value is defined before it is used");
        let shape = self.import(outer);
        // A constant is written in the open block, where later uses may not see it.
        if self.caller.bits(outer).is_none() {
            self.shapes.insert(value, shape.clone());
        }
        shape
    }

    /// Makes a value of the caller an argument, unless it is a constant.
    fn import(&mut self, value: Value) -> Shape {
        let (ty, range) = (self.caller.type_of(value), self.caller.range(value));
        if let Some(bits) = self.caller.bits(value) {
            return self.constant(ty, bits);
        }
        let number = self.arguments.iter().position(|&known| known == value).unwrap_or_else(|| {
            self.arguments.push(value);
            self.arguments.len() - 1
        });
        let address = Address::at(self.block, argument_offset(self.source.each.state.len(), 1 + number));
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

    /// Gives the cells of the results.
    fn version(&mut self, scalar: &For, reductions: &[Reduction]) -> Option<Vec<Cell>> {
        let range = Range::new(self.caller.range(scalar.start).low, self.caller.range(scalar.end).high - 1);
        let origin = self.import(scalar.start).uniform()?;
        self.shapes.insert(self.source.each.index, Line { origin, stride: 1, range }.into());
        let totals = if self.plan.partial { self.partial_vector(reductions)? } else { self.main_loop(reductions)? };
        self.store_results(reductions, totals)
    }

    /// Runs fewer trips than there are lanes.
    fn partial_vector(&mut self, reductions: &[Reduction]) -> Option<Vec<Lanes>> {
        self.offset = self.code.int(0);
        let number = Line { origin: self.offset, stride: 1, range: Range::new(0, self.plan.lanes.into()) };
        let runs = self.compare(Comparison::Less, Ty::Int, &number.into(), &self.uniform(self.trips));
        let runs = self.lanes(&runs, self.plan.narrowest);
        self.mask = Some(runs.clone());
        let contributions = self.contributions(self.source.each, reductions, self.trips)?;
        self.mask = None;
        Some(contributions.iter().map(|(contribution, identity)| self.blend(&runs, contribution, identity)).collect())
    }

    /// Gives the lanes' totals of each reduction.
    fn main_loop(&mut self, reductions: &[Reduction]) -> Option<Vec<Lanes>> {
        let (each, lanes) = (self.source.each, i64::from(self.plan.lanes));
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
