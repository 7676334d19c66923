//! Checks and guesses. Those on lines are made at the ends of the loop. Those on lanes raise *alarms*, which are
//! tested together at the end of the block, or sooner if an address may rest on them.

use super::kernel::Writer;
use super::shapes::{Lanes, Line, MASK, Shape};
use crate::ir::*;
use crate::range::Range;

#[derive(Default)]
pub struct Alarms {
    /// Vectors in which a negative lane is a failure.
    raised: Vec<Value>,
    /// Vectors, each with the `Max` or `Min` of all that must not pass a constant, and that constant.
    extremes: Vec<(Value, Binary, i64)>,
    /// Whether one compares two variables, and so may be what proves another subscript.
    pub guards_memory: bool,
}

impl Writer<'_> {
    /// Fails if a lane that runs is negative.
    pub fn alarm(&mut self, signs: &Lanes) {
        let signs = match self.mask.clone() {
            Some(mask) => {
                let mask = self.resize(&mask, signs.lane);
                self.lanewise(Binary::And, signs, &mask, Range::FULL)
            }
            None => signs.clone(),
        };
        self.alarms.raised.extend(signs.parts);
    }

    /// Fails unless every lane that runs is in the mask.
    pub fn expect(&mut self, mask: &Lanes) {
        let failed = self.map(mask, MASK, |this, part| this.code.not(part));
        self.alarm(&failed);
    }

    /// Fails if a lane that runs is a NaN.
    pub fn refuse_nans(&mut self, floats: &Lanes) {
        let together = if self.mask.is_none() { 2 } else { 1 };
        let unordered = |parts: &[Value]| self.vector(VectorOp::Unordered(parts[0], parts[parts.len() - 1]), Lane::I64);
        let parts = floats.parts.chunks(together).map(unordered).collect();
        self.alarm(&Lanes { parts, lane: Lane::I64, range: MASK });
    }

    /// Whether any lane of these vectors is negative.
    pub fn any(&mut self, vectors: &[Value]) -> Value {
        let mut found = self.code.boolean(false);
        for lane in [Lane::I16, Lane::I32, Lane::I64] {
            let alike: Vec<_> =
                vectors.iter().filter(|&&vector| self.code.type_of(vector).lane() == Some(lane)).collect();
            if let Some(signs) = alike.into_iter().copied().reduce(|a, b| self.code.binary(Binary::Or, a, b)) {
                let any = self.code.vector(VectorOp::Any(signs), Ty::Bool);
                found = self.code.binary(Binary::Or, found, any);
            }
        }
        found
    }

    /// Fails here if an alarm has been raised.
    pub fn settle(&mut self) {
        let Alarms { mut raised, extremes, .. } = std::mem::take(&mut self.alarms);
        for (extreme, op, limit) in extremes {
            let limit = self.code.vector(VectorOp::Constant(limit), self.code.type_of(extreme));
            let beyond = if op == Binary::Max { Comparison::Greater } else { Comparison::Less };
            raised.push(self.code.compare(beyond, extreme, limit));
        }
        let any = self.any(&raised);
        let quiet = self.code.not(any);
        self.code.check(quiet, Block::default());
    }

    /// Fails unless a scalar holds, and before the main loop if it does not vary.
    pub fn require(&mut self, condition: Value) {
        let check = |code: &mut crate::build::Builder| {
            code.check(condition, Block::default());
            code.refine(condition, Range::point(1));
        };
        if self.code.is_outermost(condition) { self.code.outermost(check) } else { check(self.code) }
    }

    /// Fails if the `Max` of the lanes is above the limit, or their `Min` below it.
    fn limit(&mut self, lanes: &Lanes, op: Binary, limit: i64) {
        let allowed = if op == Binary::Max { Range::at_most(limit.into()) } else { Range::at_least(limit.into()) };
        if lanes.range.within(allowed) {
            return;
        }
        if lanes.lane <= Lane::I32
            && self.mask.is_none()
            && Range::point(limit).within(Range::of_cell(lanes.lane.cell()))
        {
            for &part in &lanes.parts {
                let is_alike = |extreme: &&mut (Value, _, _)| {
                    (self.code.type_of(extreme.0), extreme.1, extreme.2) == (self.code.type_of(part), op, limit)
                };
                match self.alarms.extremes.iter_mut().find(is_alike) {
                    Some((extreme, ..)) => *extreme = self.code.binary(op, *extreme, part),
                    None => self.alarms.extremes.push((part, op, limit)),
                }
            }
            return;
        }
        let (lanes, limit) = (self.resize(lanes, Lane::I64), self.filled(Lane::I64, limit));
        let beyond = if op == Binary::Max { Comparison::Greater } else { Comparison::Less };
        let failed = self.zip(&lanes, &limit, MASK, |this, part, limit| this.code.compare(beyond, part, limit));
        self.alarm(&failed);
    }

    /// Guesses that an int lies within [`Range::signed`].
    pub fn confine(&mut self, shape: &Shape, bits: u32) -> Shape {
        let range = Range::signed(bits);
        match shape {
            _ if shape.range().within(range) => return shape.clone(),
            &Shape::Line(Line { origin, stride, .. }) => {
                let half = Range::signed(bits.saturating_sub(1));
                let near = self.code.inside(origin, if stride == 0 { range } else { half });
                self.require(near);
                if stride != 0 {
                    let few = self.code.compare(
                        Comparison::LessEqual,
                        self.trips,
                        half.high as i64 / stride.saturating_abs(),
                    );
                    self.require(few);
                }
            }
            Shape::Lanes(lanes) => {
                self.limit(lanes, Binary::Min, range.low as i64);
                self.limit(lanes, Binary::Max, range.high as i64);
            }
        }
        shape.clone().within(range)
    }

    /// A check of the source.
    pub fn check(&mut self, condition: Value) {
        match self.definition(condition) {
            Some(&Op::Binary(Binary::And, first, second)) => {
                return [first, second].into_iter().for_each(|part| self.check(part));
            }
            Some(&Op::Compare(op @ (Comparison::Less | Comparison::LessEqual), left, right))
                if self.source.function.type_of(left) == Ty::Int && self.check_order(op, left, right).is_some() =>
            {
                return;
            }
            _ => {}
        }
        match self.get(condition) {
            Shape::Line(line) if self.conditional => self.code.check(line.origin, Block::default()),
            Shape::Line(line) => self.require(line.origin),
            Shape::Lanes(holds) => {
                self.expect(&holds);
                self.alarms.guards_memory = true;
            }
        }
    }

    /// Checks an inequality of ints, if there is a better way than by its mask.
    fn check_order(&mut self, op: Comparison, lesser: Value, greater: Value) -> Option<()> {
        let (left, right, gap) = (self.get(lesser), self.get(greater), i64::from(op == Comparison::Less));
        let (value, allowed) = match (&left, &right) {
            (Shape::Lanes(lanes), Shape::Line(line)) => {
                let limit = line.range.single()?.checked_sub(gap)?;
                self.limit(lanes, Binary::Max, limit);
                (lesser, Range::at_most(limit.into()))
            }
            (Shape::Line(line), Shape::Lanes(lanes)) => {
                let limit = line.range.single()?.checked_add(gap)?;
                self.limit(lanes, Binary::Min, limit);
                (greater, Range::at_least(limit.into()))
            }
            (Shape::Line(a), Shape::Line(b)) if !self.conditional && a.stride != b.stride => {
                // Lines that do not wrap are closest at one end.
                let (a, b) = (self.confine(&left, 61).line()?, self.confine(&right, 61).line()?);
                let last = self.code.binary(Binary::Subtract, self.trips, 1);
                let trip = if a.stride > b.stride { last } else { self.code.int(0) };
                let [a, b] = [a, b].map(|line| {
                    let distance = self.code.binary(Binary::Multiply, trip, line.stride);
                    self.code.binary(Binary::Add, line.origin, distance)
                });
                let holds = self.code.compare(op, a, b);
                self.require(holds);
                return Some(());
            }
            _ => return None,
        };
        if !self.conditional && !self.nested {
            let narrowed = self.get(value).within(allowed);
            self.shapes.insert(value, narrowed);
        }
        Some(())
    }
}
