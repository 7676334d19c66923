//! What every tiling does: take the steps in blocks, and run a part of one step.

use crystal_core::Prim;
use crystal_machine::{Atom, Axis, Builder, Kind, Op, Program};

use crate::analysis::reads::Visible;
use crate::analysis::terms::Terms;
use crate::plan::schedule::{Direction, Nest};
use crate::plan::slopes::{self, Slope};
use crate::plan::{Plan, Storage};
use crate::rewrite::arithmetic::{Arithmetic, between, in_turn, iterate};
use crate::sweep::Sweep;
use crate::sweep::pivots::{self, Pivot};

pub enum Tiling {
    Time(Vec<Slope>),
    Pivots(Pivot),
}

/// A table that is kept whole goes through memory once whatever the order, so only a window is tiled.
pub fn tiling(program: &Program, terms: &mut Terms, plan: &Plan, visible: &Visible) -> Option<Tiling> {
    if !matches!(plan.storage, Storage::Window { .. }) || follows_another(program, terms, plan) {
        return None;
    }
    pivots::find(plan).map(Tiling::Pivots).or_else(|| slopes::slopes(terms, plan, visible).map(Tiling::Time))
}

/// Whether each step reads its own step of another recurrence, which tiles would force to keep them all.
fn follows_another(program: &Program, terms: &mut Terms, plan: &Plan) -> bool {
    plan.system.equations.iter().zip(plan.domains.iter().zip(&plan.axes)).any(|(equation, (domain, axes))| {
        program[equation.element].body.any(|step| {
            let Op::Read { slot, index, .. } = &step.op else { return false };
            let in_time = |&atom: &Atom| terms.affine_of(atom).coefficient(domain.indices[axes[0].index]) != 0;
            let is_recurrence = matches!(program[*slot].kind, Kind::System(system) if program[system].recursive);
            *slot != plan.slot && is_recurrence && index.len() > 1 && index.iter().any(in_time)
        })
    })
}

/// An axis of the tables, whose positions count from `low` and begin again after `length`.
#[derive(Clone, Copy)]
pub struct Ring {
    pub low: Atom,
    pub length: Atom,
}

/// The positions from `start` up to `end`, within the first two turns of a ring.
pub struct Arc {
    pub ring: Ring,
    pub start: Atom,
    pub end: Atom,
}

impl Sweep<'_> {
    pub fn ring(&mut self, builder: &mut Builder, axis: usize) -> Ring {
        let [low, high] = [Prim::Min, Prim::Max].map(|prim| self.end(builder, axis, prim));
        let gap = builder.sub(high, low);
        let count = builder.add(gap, 1);
        Ring { low, length: builder.greatest(count, 0) }
    }

    /// Gives `build` an axis for each block of so many steps, in order.
    pub fn blocks_of_steps(
        &mut self,
        builder: &mut Builder,
        time: Axis,
        steps: Atom,
        build: impl FnOnce(&mut Self, &mut Builder, Axis),
    ) {
        let (low, high) = (time.low.value, time.high.value);
        let gap = builder.sub(high, low);
        let count = builder.add(gap, 1);
        let (blocks, more) = (builder.div_ceil(count, steps), builder.sub(steps, 1));
        in_turn(builder, "block", blocks, |builder, block| {
            let done = builder.mul(block, steps);
            let (least, greatest) = if time.down {
                let first = builder.sub(high, done);
                (builder.sub(first, more), first)
            } else {
                let first = builder.add(low, done);
                (first, builder.add(first, more))
            };
            let (least, greatest) = (builder.greatest(least, low), builder.least(greatest, high));
            let axis = between(builder, builder.program[time.index].name.clone(), least, greatest, time.down);
            build(self, builder, axis);
        });
    }

    /// Gives `build` the number of each step within its block.
    pub fn each_step(
        &mut self,
        builder: &mut Builder,
        time: &Direction,
        block: Axis,
        build: impl FnOnce(&mut Self, &mut Builder, Atom),
    ) {
        let body = self.along(builder, &[(time, block)], |this, builder| {
            let step = match block.down {
                true => builder.sub(block.high.value, block.index),
                false => builder.sub(block.index, block.low.value),
            };
            build(this, builder, step);
        });
        iterate(builder, block, body);
    }

    /// Runs the part of a parallel nest that lies in these arcs of its leading axes.
    pub fn within(&mut self, builder: &mut Builder, nest: &Nest, arcs: &[Arc]) {
        let (Nest::Parallel(direction, inner), [Arc { ring, start, end }, arcs @ ..]) = (nest, arcs) else {
            return self.nests(builder, std::slice::from_ref(nest));
        };
        let (whole, wraps) = (self.axis(builder, direction), builder.less(ring.length, *end));
        let turns = builder.select(wraps, 2.into(), 1.into());
        in_turn(builder, "turn", turns, |builder, turn| {
            let passed = builder.mul(turn, ring.length);
            let origin = builder.sub(ring.low, passed);
            let (first, beyond) = (builder.add(origin, *start), builder.add(origin, *end));
            let last = builder.sub(beyond, 1);
            let (first, last) = (builder.greatest(first, whole.low.value), builder.least(last, whole.high.value));
            let axis = between(builder, builder.program[whole.index].name.clone(), first, last, false);
            let body = self.along(builder, &[(direction, axis)], |this, builder| this.within(builder, &inner[0], arcs));
            builder.push(Vec::new(), Op::Forall { axis, body });
        });
    }
}
