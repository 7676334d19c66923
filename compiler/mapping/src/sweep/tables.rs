//! Sizes and allocates the tables of a sweep.

use crystal_core::Prim;
use crystal_machine::{Atom, Builder, Failure, Replay, Table};

use crate::analysis::affine::Affine;
use crate::analysis::density::Density;
use crate::rewrite::arithmetic::Arithmetic;
use crate::sweep::Sweep;

/// A plane of this many cells is swept however few of them may be needed.
const SMALL_PLANE: i64 = 1 << 16;
/// This many cells take seconds even in lanes, and a step costs as much as this many cells.
const VAST: i64 = 1 << 37;
const CELLS_PER_STEP: i64 = 64;

impl Sweep<'_> {
    pub fn compute(&mut self, builder: &mut Builder, form: &Affine) -> Atom {
        self.terms.compute(form, &self.bindings, builder)
    }

    /// The least index that any table has on an axis, for `Min`, or the greatest.
    pub fn end(&mut self, builder: &mut Builder, axis: usize, prim: Prim) -> Atom {
        let ends = self.plan.axes.iter().map(|axes| if prim == Prim::Min { &axes[axis].low } else { &axes[axis].high });
        let end = self.terms.extreme(prim, ends.cloned()).expect("a system has an equation");
        self.compute(builder, &end)
    }

    /// The least and the greatest index of a table.
    pub fn corners(&mut self, builder: &mut Builder, equation: usize) -> (Vec<Atom>, Vec<Atom>) {
        let axes = self.plan.axes[equation].iter();
        axes.map(|axis| (self.compute(builder, &axis.low), self.compute(builder, &axis.high))).unzip()
    }

    /// How many indices an axis of a table has.
    pub fn extent(&mut self, builder: &mut Builder, equation: usize, axis: usize) -> Atom {
        let axis = &self.plan.axes[equation][axis];
        let count = self.compute(builder, &(&axis.high - &axis.low + 1));
        builder.greatest(count, 0)
    }

    /// How many cells all the equations have in one step.
    pub fn plane(&mut self, builder: &mut Builder) -> Atom {
        let mut total = 0.into();
        for equation in 0..self.plan.axes.len() {
            let mut cells = 1.into();
            for axis in 1..self.plan.axes[equation].len() {
                let extent = self.extent(builder, equation, axis);
                cells = builder.mul(cells, extent);
            }
            total = builder.add(total, cells);
        }
        total
    }

    /// A guard or an empty loop may mean that few cells are needed after all, which is worth finding out before so many
    /// steps that they would take seconds.
    pub fn probe_if_vast(&mut self, builder: &mut Builder, steps: Atom) {
        if self.plan.is_probed {
            return;
        }
        let plane = self.plane(builder);
        let plane = builder.greatest(plane, CELLS_PER_STEP);
        let most_steps = builder.div(VAST, plane);
        let modest = builder.at_most(steps, most_steps);
        builder.check(modest, Failure::Replay(Replay::Probe(self.plan.system.key)));
    }

    pub fn allocate(&mut self, builder: &mut Builder, window: Option<Atom>) {
        let plan = self.plan;
        if plan.density == Density::Spreading {
            let (steps, plane) = (self.extent(builder, 0, 0), self.plane(builder));
            let doublings = builder.least(steps, 62);
            let reached = builder.compute(Prim::Power, &[2.into(), doublings]);
            let worthwhile = builder.greatest(reached, SMALL_PLANE);
            let dense = builder.at_most(plane, worthwhile);
            builder.check(dense, plan.demand());
        }
        for (at, equation) in plan.system.equations.iter().enumerate() {
            let (low, high) = self.corners(builder, at);
            let (name, leaves) = (equation.name.clone(), plan.cell_types(at));
            let table = Table { name, rank: low.len(), windowed: window.is_some(), leaves, narrow: plan.narrow };
            self.tables.push(builder.allocate(table, low, high, window, Replay::TooLarge(plan.system.key)));
        }
    }
}
