//! Blocks, branches and inner loops. A uniform condition stays a branch. Any other becomes a mask, and both arms run.

use super::kernel::Writer;
use super::reductions::{self, Reduction};
use super::shapes::{Lanes, MASK, Shape};
use crate::build::Closed;
use crate::ir::*;
use crate::range::Range;

/// A guess at the trips of an inner loop.
const LOOP_WEIGHT: u64 = 16;

/// If lanes leave a loop at different times, a vector is taken to make this many times the trips of the average lane.
const DIVERGENCE: u64 = 3;

/// A scalar loop with no floats to wait for does about this many instructions in the time of one on vectors.
const INT_ADVANTAGE: u64 = 3;

/// An arm up to this size runs even if no lane wants it.
const SHORT_ARM: usize = 24;

/// Whether it needs no call, apart from the arms of branches, which may never run.
pub fn is_supported(block: &Block) -> bool {
    block.insts.iter().all(|inst| match &inst.op {
        Op::If { then, otherwise, .. } => is_supported(then) || is_supported(otherwise),
        Op::For(each) => is_supported(&each.body),
        Op::While { body, .. } | Op::Try { body, .. } => is_supported(body),
        Op::Call(..) | Op::CallExternal(..) | Op::Launch(..) | Op::AddressOf(_) => false,
        Op::Fail | Op::Local(_) | Op::StackPointer => false,
        _ => true,
    })
}

impl Writer<'_> {
    fn get_all(&mut self, values: &[Value]) -> Vec<Shape> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn bind(&mut self, values: &[Value], shapes: impl IntoIterator<Item = impl Into<Shape>>) {
        self.shapes.extend(values.iter().copied().zip(shapes.into_iter().map(Into::into)));
    }

    pub fn block(&mut self, block: &Block) -> Option<Vec<Shape>> {
        for inst in &block.insts {
            self.costs.scalar += self.costs.weight * u64::from(self.plan.lanes);
            let shapes = self.inst(inst)?;
            self.bind(&inst.results, shapes);
        }
        Some(self.get_all(&block.results))
    }

    fn inst(&mut self, inst: &Inst) -> Option<Vec<Shape>> {
        let mut operands = Vec::new();
        inst.op.operands(|value| operands.push(value));
        let ty = operands.first().map_or(Ty::Int, |&operand| self.source.function.type_of(operand));
        let shape = match (&inst.op, &self.get_all(&operands)[..]) {
            (&Op::Unary(op, _), [value]) => self.unary(op, value)?,
            (&Op::Binary(op, ..), [left, right]) => self.binary(op, ty, left, right)?,
            (&Op::Checked { op, .. }, [left, right]) => self.checked(op, left, right)?,
            (&Op::Compare(op, ..), [left, right]) => self.compare(op, ty, left, right),
            (Op::Select(..), [condition, then, otherwise]) => self.select(condition, then, otherwise),
            (&Op::Load(address, cell), _) => self.load(address, cell, None)?,
            (&Op::Fetch { address, cell, .. }, [_, length, ..]) => self.load(address, cell, length.uniform())?,
            (&Op::LoadAcquire(address), _) => self.load_acquire(address)?,
            (&Op::Store(address, cell, _), [_, value, ..]) => {
                return self.store(address, cell, value).map(|()| Vec::new());
            }
            (&Op::Check { condition, .. }, _) => {
                self.check(condition);
                return Some(Vec::new());
            }
            (Op::Try { body, .. }, _) => return self.block(body),
            (Op::If { then, otherwise, .. }, [Shape::Line(line)]) => {
                return self.branch(line.origin, [then, otherwise]);
            }
            (Op::If { condition, then, otherwise }, [Shape::Lanes(mask)]) => {
                return self.masked(*condition, mask, [then, otherwise]);
            }
            (Op::For(each), [start, end, initial @ ..]) => return self.count(each, start, end, initial),
            (Op::While { state, body, .. }, initial) => {
                let trip = |this: &mut Self, shapes| {
                    this.bind(state, shapes);
                    this.block(body)
                };
                return self.repeat(self.mask.clone(), initial, &self.source_types(state), trip);
            }
            _ => return None,
        };
        Some(vec![shape])
    }

    fn source_types(&self, values: &[Value]) -> Vec<Ty> {
        values.iter().map(|&value| self.source.function.type_of(value)).collect()
    }

    /// Runs `write` in a block that some trips may skip, and in which only these lanes run.
    pub fn sometimes<T>(&mut self, mask: Option<Lanes>, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (std::mem::replace(&mut self.mask, mask), std::mem::replace(&mut self.conditional, true));
        let result = write(self);
        (self.mask, self.conditional) = outer;
        result
    }

    fn arm(&mut self, mask: Option<Lanes>, block: &Block) -> Option<(Closed, Vec<Shape>)> {
        self.code.open();
        let results = self.sometimes(mask, |this| this.block(block))?;
        self.settle();
        Some((self.code.close(Vec::new()), results))
    }

    /// Makes an arm give these shapes, in lanes like those.
    fn giving(&mut self, arm: Closed, shapes: &[Shape], lanes: &[Lane]) -> (Closed, Vec<Lanes>) {
        self.code.reopen(arm);
        let results: Vec<_> = shapes.iter().zip(lanes).map(|(shape, &lane)| self.lanes(shape, lane)).collect();
        (self.code.close(Lanes::flatten(&results)), results)
    }

    fn join(&mut self, condition: Value, then: (Closed, Vec<Shape>), otherwise: (Closed, Vec<Shape>)) -> Vec<Shape> {
        let lanes: Vec<_> = then.1.iter().zip(&otherwise.1).map(|(a, b)| self.common_lane(&[a, b])).collect();
        let [(then, like), (otherwise, others)] =
            [then, otherwise].map(|(arm, shapes)| self.giving(arm, &shapes, &lanes));
        let results = Lanes::regroup(&like, &self.code.branch(condition, then, otherwise));
        let widen = |(lanes, other): (Lanes, Lanes)| Lanes { range: lanes.range.hull(other.range), ..lanes }.into();
        results.into_iter().zip(others).map(widen).collect()
    }

    /// A branch of the kernel's own, between two ways to the same vectors.
    pub fn either(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(known) = self.code.known(condition) {
            return if known == 0 { otherwise(self) } else { then(self) };
        }
        self.settle();
        self.code.open();
        let results = then(self);
        let then = self.code.close(results);
        self.code.open();
        let results = otherwise(self);
        let otherwise = self.code.close(results);
        self.code.branch(condition, then, otherwise)
    }

    fn branch(&mut self, condition: Value, [then, otherwise]: [&Block; 2]) -> Option<Vec<Shape>> {
        let fails = self.code.not(condition);
        for (taken, holds, other) in [(then, condition, otherwise), (otherwise, fails, then)] {
            if !is_supported(other) || self.code.known(holds) == Some(1) {
                self.code.check(holds, Block::default());
                return self.block(taken);
            }
        }
        self.settle();
        let (then, otherwise) = (self.arm(self.mask.clone(), then)?, self.arm(self.mask.clone(), otherwise)?);
        Some(self.join(condition, then, otherwise))
    }

    /// The lanes that run here and are in this mask.
    fn narrowed(&mut self, mask: &Lanes) -> Lanes {
        let Some(outer) = self.mask.clone() else { return mask.clone() };
        let outer = self.resize(&outer, mask.lane);
        self.lanewise(Binary::And, &outer, mask, MASK)
    }

    fn masked(&mut self, condition: Value, mask: &Lanes, [then, otherwise]: [&Block; 2]) -> Option<Vec<Shape>> {
        let opposite = self.map(mask, MASK, |this, part| this.code.not(part));
        let parity = self.parity(condition);
        let mut arm = |block, mask, skipped: i64| match parity.filter(|_| self.halves(block)) {
            Some(first) => {
                let first = self.code.binary(Binary::Xor, first, skipped);
                self.alternately(first, block)
            }
            None => self.under(mask, block),
        };
        let (then, otherwise) = (arm(then, mask, 0)?, arm(otherwise, &opposite, 1)?);
        let condition = mask.clone().into();
        Some(then.iter().zip(&otherwise).map(|(then, otherwise)| self.select(&condition, then, otherwise)).collect())
    }

    /// Runs a block in some lanes. What is uniform in it may be valid only if there are any.
    fn under(&mut self, mask: &Lanes, block: &Block) -> Option<Vec<Shape>> {
        let mask = self.narrowed(mask);
        // The scalar loop runs only one arm.
        let scalar = self.costs.scalar;
        let delicate =
            |op: &Op| op.cell().is_some() || matches!(op, Op::LoadAcquire(_) | Op::For(_) | Op::While { .. });
        let results = if block.size() <= SHORT_ARM && !block.any(delicate) {
            self.sometimes(Some(mask), |this| this.block(block))?
        } else {
            self.settle();
            let wanted = self.any(&mask.parts);
            let then = self.arm(Some(mask), block)?;
            let zero = |shape: &Shape| self.filled(self.common_lane(&[shape]), 0).into();
            let unread = then.1.iter().map(zero).collect();
            self.code.open();
            let otherwise = (self.code.close(Vec::new()), unread);
            self.join(wanted, then, otherwise)
        };
        self.costs.scalar -= (self.costs.scalar - scalar) / 4;
        Some(results)
    }

    /// The lanes of a loop's state, which may come to hold any value.
    fn widest(&mut self, shapes: &[Shape], types: &[Ty]) -> Vec<Lanes> {
        let widen = |(shape, &ty)| match ty {
            Ty::Float => self.lanes(shape, Lane::F64),
            Ty::Bool => self.lanes(shape, Lane::I64),
            _ => Lanes { range: Range::FULL, ..self.lanes(shape, Lane::I64) },
        };
        shapes.iter().zip(types).map(widen).collect()
    }

    pub fn fresh(&mut self, like: &[Lanes]) -> Vec<Lanes> {
        let fresh: Vec<_> =
            Lanes::flatten(like).into_iter().map(|part| self.code.fresh(self.code.type_of(part))).collect();
        Lanes::regroup(like, &fresh)
    }

    fn looping<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let (weight, nested) = (self.costs.weight, std::mem::replace(&mut self.nested, true));
        self.costs.weight = (weight * LOOP_WEIGHT).min(LOOP_WEIGHT.pow(4));
        let result = write(self);
        (self.costs.weight, self.nested) = (weight, nested);
        result
    }

    fn count(&mut self, each: &For, start: &Shape, end: &Shape, initial: &[Shape]) -> Option<Vec<Shape>> {
        let Some((start, end)) = start.uniform().zip(end.uniform()) else {
            return self.count_apart(each, start, end, initial);
        };
        self.settle();
        let types = self.source_types(&each.state);
        // Totals of their own keep narrow lanes, which the state could not, and look for NaNs off their chains.
        let is_extreme = |reduction: &Reduction| match reduction.ty {
            Ty::Int => matches!(reduction.op, Binary::Min | Binary::Max) && self.plan.narrowest < Lane::I64,
            ty => ty == Ty::Float,
        };
        let extremes =
            reductions::find(self.source.function, each).filter(|all| !all.is_empty() && all.iter().all(is_extreme));
        if extremes.is_some() {
            let runs = self.code.compare(Comparison::Less, start, end);
            self.code.check(runs, Block::default());
        }
        let first = self.widest(initial, &types);
        let index = self.code.open_for(start, end, each.body.any(Op::changes_memory));
        self.shapes.insert(each.index, self.uniform(index));
        let carried = self.looping(|this| {
            if let Some(extremes) = &extremes {
                return this.accumulate(each, extremes, this.trips);
            }
            let state = this.fresh(&first);
            this.bind(&each.state, state.clone());
            let next = this.block(&each.body)?;
            let next = this.widest(&next, &types);
            this.settle();
            Some(reductions::Carried::new(&first, state, &next))
        })?;
        let body = self.code.close(carried.next).block;
        let (state, order) = (carried.state, Order::Sequential);
        let vectors = self.code.types_of(&state);
        let each = For { index, start, end, state, initial: carried.initial, body, order };
        let last = Lanes::regroup(&carried.like, &self.code.emit(Op::For(Box::new(each)), &vectors));
        let last = last.into_iter().map(Shape::from);
        let Some(extremes) = extremes else { return Some(last.collect()) };
        let finish = |((reduction, initial), total): ((Reduction, _), _)| {
            self.binary(reduction.op, reduction.ty, initial, &total)
        };
        extremes.into_iter().zip(initial).zip(last).map(finish).collect()
    }

    /// A counted loop whose ends differ from lane to lane.
    fn count_apart(&mut self, each: &For, start: &Shape, end: &Shape, initial: &[Shape]) -> Option<Vec<Shape>> {
        let runs = self.compare(Comparison::Less, Ty::Int, start, end);
        let runs = self.lanes(&runs, Lane::I64);
        let (runs, state) = (self.narrowed(&runs), [&[each.index], &each.state[..]].concat());
        let initial = [std::slice::from_ref(start), initial].concat();
        let last = self.repeat(Some(runs), &initial, &self.source_types(&state), |this, shapes| {
            this.bind(&state, shapes);
            let (index, one) = (this.get(each.index), this.constant(Ty::Int, 1));
            let (next, index) = (this.block(&each.body)?, this.binary(Binary::Add, Ty::Int, &index, &one)?);
            Some([vec![this.compare(Comparison::Less, Ty::Int, &index, end), index], next].concat())
        })?;
        Some(last[1..].to_vec())
    }

    /// Runs trips for as long as any lane goes on. A trip gives whether each does, and then the next state.
    fn repeat(
        &mut self,
        running: Option<Lanes>,
        initial: &[Shape],
        types: &[Ty],
        trip: impl FnOnce(&mut Self, Vec<Lanes>) -> Option<Vec<Shape>>,
    ) -> Option<Vec<Shape>> {
        self.settle();
        let running = running.unwrap_or_else(|| self.filled(Lane::I64, -1));
        let mut first = self.widest(initial, types);
        first.push(Lanes { range: MASK, ..self.resize(&running, Lane::I64) });
        let wanted = self.any(&running.parts);
        self.code.open();
        self.code.open_loop(true);
        let (state, before) = (self.fresh(&first), (self.costs.vector, self.costs.scattered));
        let (running, values) = state.split_last()?;
        let (go_on, results) = self.looping(|this| {
            this.sometimes(Some(running.clone()), |this| {
                let results = trip(this, values.to_vec())?;
                let go_on = this.lanes(&results[0], Lane::I64);
                Some((this.narrowed(&go_on), this.widest(&results[1..], types)))
            })
        })?;
        self.settle();
        let slowdown = if types.contains(&Ty::Float) { DIVERGENCE } else { DIVERGENCE * INT_ADVANTAGE };
        self.costs.vector += (slowdown - 1) * (self.costs.vector - before.0);
        self.costs.scattered += (DIVERGENCE - 1) * (self.costs.scattered - before.1);
        let mut next: Vec<_> = results.iter().zip(values).map(|(new, old)| self.blend(running, new, old)).collect();
        let more = self.any(&go_on.parts);
        next.push(go_on);
        let body = self.code.close([vec![more], Lanes::flatten(&next)].concat()).block;
        let (state, initial) = (Lanes::flatten(&state), Lanes::flatten(&first));
        let vectors = self.code.types_of(&state);
        let last = self.code.emit(Op::While { state, initial: initial.clone(), body }, &vectors);
        let (then, otherwise) = (self.code.close(last).block, Block { insts: Vec::new(), results: initial });
        let last = self.code.emit(Op::If { condition: wanted, then, otherwise }, &vectors);
        Some(Lanes::regroup(&first[..types.len()], &last).into_iter().map(Shape::from).collect())
    }
}
