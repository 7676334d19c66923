//! How a value varies from trip to trip, and its conversion to vectors.
//!
//! Ints that are linear in the index stay scalars for as long as they can, since most only become addresses.

use super::kernel::Writer;
use crate::ir::*;
use crate::range::Range;

pub const NARROW: Range = Range::signed(31);

#[derive(Clone)]
pub enum Shape {
    Line(Line),
    Lanes(Lanes),
}

/// The int `origin + stride * trip`, which may wrap. With a stride of 0 it is *uniform*, and may be a bool.
#[derive(Clone, Copy)]
pub struct Line {
    pub origin: Value,
    pub stride: i64,
    pub range: Range,
}

/// The lanes of a value, in as many vectors as they fill. A bool is a mask, and has the range of one.
#[derive(Clone)]
pub struct Lanes {
    pub parts: Vec<Value>,
    pub lane: Lane,
    pub range: Range,
}

pub const MASK: Range = Range::new(-1, 0);

impl From<Line> for Shape {
    fn from(line: Line) -> Shape {
        Shape::Line(line)
    }
}

impl From<Lanes> for Shape {
    fn from(lanes: Lanes) -> Shape {
        Shape::Lanes(lanes)
    }
}

impl Shape {
    pub fn line(&self) -> Option<Line> {
        if let Shape::Line(line) = self { Some(*line) } else { None }
    }

    pub fn uniform(&self) -> Option<Value> {
        self.line().filter(|line| line.stride == 0).map(|line| line.origin)
    }

    pub fn lane(&self) -> Option<Lane> {
        if let Shape::Lanes(lanes) = self { Some(lanes.lane) } else { None }
    }

    pub fn range(&self) -> Range {
        match self {
            Shape::Line(Line { range, .. }) | Shape::Lanes(Lanes { range, .. }) => *range,
        }
    }

    pub fn within(mut self, bounds: Range) -> Shape {
        let (Shape::Line(Line { range, .. }) | Shape::Lanes(Lanes { range, .. })) = &mut self;
        *range = range.meet(bounds);
        self
    }
}

impl Lanes {
    pub fn flatten(all: &[Lanes]) -> Vec<Value> {
        all.iter().flat_map(|lanes| lanes.parts.iter().copied()).collect()
    }

    /// The inverse of [`Lanes::flatten`], for other vectors of the same types.
    pub fn regroup(like: &[Lanes], mut vectors: &[Value]) -> Vec<Lanes> {
        let take = |like: &Lanes| {
            let parts;
            (parts, vectors) = vectors.split_at(like.parts.len());
            Lanes { parts: parts.to_vec(), ..*like }
        };
        like.iter().map(take).collect()
    }
}

impl Writer<'_> {
    /// How many lanes one vector has.
    pub fn width(&self, lane: Lane) -> u32 {
        self.plan.bits / 8 / lane.bytes()
    }

    pub fn part_count(&self, lane: Lane) -> usize {
        (self.plan.lanes / self.width(lane)) as usize
    }

    pub fn vector_type(&self, lane: Lane) -> Ty {
        Ty::Vector(lane, self.width(lane) as u8)
    }

    pub fn vector(&mut self, op: VectorOp, lane: Lane) -> Value {
        self.code.vector(op, self.vector_type(lane))
    }

    pub fn uniform(&self, origin: Value) -> Shape {
        Line { origin, stride: 0, range: self.code.range(origin) }.into()
    }

    pub fn constant(&mut self, ty: Ty, bits: i64) -> Shape {
        if ty == Ty::Float {
            return self.filled(Lane::F64, bits).into();
        }
        let constant = self.code.constant(ty, bits);
        self.uniform(constant)
    }

    /// One vector, with the low bits of these in each lane.
    pub fn full(&mut self, lane: Lane, bits: i64) -> Value {
        let spare = 64 - 8 * lane.bytes();
        self.vector(VectorOp::Constant(bits << spare >> spare), lane)
    }

    pub fn filled(&mut self, lane: Lane, bits: i64) -> Lanes {
        let vector = self.full(lane, bits);
        let range = self.code.bits(vector).filter(|_| lane != Lane::F64).map_or(Range::FULL, Range::point);
        self.repeated(vector, range)
    }

    pub fn repeated(&self, vector: Value, range: Range) -> Lanes {
        let lane = self.code.type_of(vector).lane().expect("it is a vector");
        Lanes { parts: vec![vector; self.part_count(lane)], lane, range }
    }

    /// A line's value in the first lane of the current vector.
    pub fn first_lane(&mut self, line: Line) -> Value {
        if line.stride == 0 {
            return line.origin;
        }
        let distance = self.code.binary(Binary::Multiply, self.offset, line.stride);
        self.code.binary(Binary::Add, line.origin, distance)
    }

    pub fn splat(&mut self, value: Value, lane: Lane) -> Value {
        match self.code.known(value) {
            Some(constant) => self.full(lane, constant),
            None => self.vector(VectorOp::Splat(value), lane),
        }
    }

    /// Ints that do not fit the lane lose their high bits.
    pub fn lanes(&mut self, shape: &Shape, lane: Lane) -> Lanes {
        let line = match shape {
            Shape::Lanes(lanes) => return self.resize(lanes, lane),
            Shape::Line(line) => *line,
        };
        if self.code.type_of(line.origin) == Ty::Bool {
            let truth = self.code.unary(Unary::BoolToInt, line.origin);
            let mask = self.code.binary(Binary::Multiply, truth, -1);
            let mask = self.splat(mask, lane);
            return self.repeated(mask, MASK);
        }
        let first = self.first_lane(line);
        let first = self.splat(first, lane);
        let mut lanes = self.repeated(first, line.range);
        if line.stride != 0 {
            let (ramp, stride) = (self.vector(VectorOp::Ramp, lane), self.full(lane, line.stride));
            let steps = if line.stride == 1 { ramp } else { self.code.binary(Binary::Multiply, ramp, stride) };
            for (number, part) in (0..).zip(&mut lanes.parts) {
                let skipped = self.filled(lane, line.stride.wrapping_mul(number * i64::from(self.width(lane))));
                let steps = if number == 0 { steps } else { self.code.binary(Binary::Add, steps, skipped.parts[0]) };
                *part = self.code.binary(Binary::Add, first, steps);
            }
        }
        lanes
    }

    pub fn resize(&mut self, lanes: &Lanes, lane: Lane) -> Lanes {
        if lanes.lane.bytes() == lane.bytes() {
            return lanes.clone();
        }
        let ops: Vec<_> = match lanes.lane < lane {
            true => lanes.parts.iter().flat_map(|&part| [0, 1].map(|half| VectorOp::Widen(part, half))).collect(),
            false => lanes.parts.chunks(2).map(|pair| VectorOp::Narrow(pair[0], pair[1])).collect(),
        };
        let next = if lanes.lane == Lane::I32 { lane } else { Lane::I32 };
        let parts = ops.into_iter().map(|op| self.vector(op, next)).collect();
        self.resize(&Lanes { parts, lane: next, range: lanes.range }, lane)
    }

    /// The narrowest lane that the plan allows for ints of a range.
    pub fn lane_for(&self, range: Range) -> Lane {
        let holds = |&lane: &Lane| lane >= self.plan.narrowest && range.within(Range::of_cell(lane.cell()));
        [Lane::I16, Lane::I32].into_iter().find(holds).unwrap_or(Lane::I64)
    }

    /// The narrowest lane that suits values of these shapes, without narrowing any that are vectors already.
    pub fn common_lane(&self, shapes: &[&Shape]) -> Lane {
        let needs = |shape: &Shape| match shape {
            Shape::Lanes(lanes) => lanes.lane,
            Shape::Line(line) => self.lane_for(line.range),
        };
        shapes.iter().map(|shape| needs(shape)).max().unwrap_or(Lane::I64)
    }

    /// Applies an operation to each vector.
    pub fn map(&mut self, lanes: &Lanes, range: Range, mut apply: impl FnMut(&mut Self, Value) -> Value) -> Lanes {
        self.zip(lanes, lanes, range, |this, part, _| apply(this, part))
    }

    pub fn zip(
        &mut self,
        left: &Lanes,
        right: &Lanes,
        range: Range,
        mut apply: impl FnMut(&mut Self, Value, Value) -> Value,
    ) -> Lanes {
        self.costs.vector += self.costs.weight * left.parts.len() as u64;
        let parts: Vec<_> = left.parts.iter().zip(&right.parts).map(|(&a, &b)| apply(self, a, b)).collect();
        Lanes { lane: self.code.type_of(parts[0]).lane().expect("it gives vectors"), parts, range }
    }

    pub fn lanewise(&mut self, op: Binary, left: &Lanes, right: &Lanes, range: Range) -> Lanes {
        self.zip(left, right, range, |this, left, right| this.code.binary(op, left, right))
    }

    pub fn blend(&mut self, mask: &Lanes, then: &Lanes, otherwise: &Lanes) -> Lanes {
        let mut masks = self.resize(mask, then.lane.mask()).parts.into_iter();
        self.zip(then, otherwise, then.range.hull(otherwise.range), |this, then, otherwise| {
            this.code.select(masks.next().expect("a mask has a vector for each"), then, otherwise)
        })
    }

    pub fn reinterpret(&mut self, lanes: &Lanes, lane: Lane, range: Range) -> Lanes {
        self.map(lanes, range, |this, part| this.vector(VectorOp::Reinterpret(part), lane))
    }
}
