//! Shorthand for the int arithmetic and the loops with which a sweep sizes and walks its tiles.

use crystal_core::{Comparison, Prim};
use crystal_machine::{Atom, Axis, Block, Builder, End, Op};

pub trait Arithmetic {
    fn apply(&mut self, prim: Prim, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom;

    fn add(&mut self, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.apply(Prim::Add, a, b)
    }

    fn sub(&mut self, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.apply(Prim::Subtract, a, b)
    }

    fn mul(&mut self, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.apply(Prim::Multiply, a, b)
    }

    fn div(&mut self, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.apply(Prim::Div, a, b)
    }

    fn least(&mut self, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.apply(Prim::Min, a, b)
    }

    fn greatest(&mut self, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.apply(Prim::Max, a, b)
    }

    /// `low` wins if the ends cross.
    fn clamp(&mut self, value: Atom, low: impl Into<Atom>, high: impl Into<Atom>) -> Atom {
        let capped = self.least(value, high);
        self.greatest(capped, low)
    }

    fn div_ceil(&mut self, count: Atom, size: Atom) -> Atom {
        let last = self.sub(count, 1);
        let whole = self.div(last, size);
        self.add(whole, 1)
    }

    fn less(&mut self, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.apply(Prim::Compare(Comparison::Less), a, b)
    }

    fn at_most(&mut self, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.apply(Prim::Compare(Comparison::LessEqual), a, b)
    }

    fn both(&mut self, a: Atom, b: Atom) -> Atom {
        self.apply(Prim::And, a, b)
    }
}

impl Arithmetic for Builder {
    fn apply(&mut self, prim: Prim, a: impl Into<Atom>, b: impl Into<Atom>) -> Atom {
        self.compute(prim, &[a.into(), b.into()])
    }
}

/// The axis from `low` to `high` inclusive.
pub fn between(builder: &mut Builder, name: Option<String>, low: Atom, high: Atom, down: bool) -> Axis {
    builder.axis(name, End { value: low, strict: false }, End { value: high, strict: false }, down)
}

/// Adds a loop with no state.
pub fn iterate(builder: &mut Builder, axis: Axis, mut body: Block) {
    body.results = vec![true.into()];
    builder.push(Vec::new(), Op::Iterate { axis: Some(axis), state: Vec::new(), initial: Vec::new(), body });
}

/// A named axis of `count` indices from 0, and the block that `build` adds for its index.
fn counting(builder: &mut Builder, name: &str, count: Atom, build: impl FnOnce(&mut Builder, Atom)) -> (Axis, Block) {
    let axis = builder.axis_below(count);
    builder.program[axis.index].name = Some(name.into());
    builder.begin();
    build(builder, axis.index.into());
    (axis, builder.end(Vec::new()))
}

pub fn in_turn(builder: &mut Builder, name: &str, count: Atom, build: impl FnOnce(&mut Builder, Atom)) {
    let (axis, body) = counting(builder, name, count, build);
    iterate(builder, axis, body);
}

pub fn at_once(builder: &mut Builder, name: &str, count: Atom, build: impl FnOnce(&mut Builder, Atom)) {
    let (axis, body) = counting(builder, name, count, build);
    builder.push(Vec::new(), Op::Forall { axis, body });
}
