//! Blocks of steps for elimination schemes, in which a row reads only itself and the pivot row of the step before.
//!
//! The rows that are pivots in a block go through its steps first, and each is saved at its own time. Every other row
//! then goes through all those steps while it is in the cache, reading the saved rows.

use crystal_machine::{Atom, Axis, Block, Builder, Op, Reg, Replay, Route, Table};

use crate::analysis::affine::Affine;
use crate::plan::Plan;
use crate::plan::schedule::{Direction, Nest};
use crate::rewrite::arithmetic::{Arithmetic, at_once, in_turn};
use crate::sweep::Sweep;
use crate::sweep::blocks::Arc;

const MOST_STEPS: i64 = 64;

/// The pivot of a step is the row of this number more.
#[derive(Clone, Copy)]
pub struct Pivot(i64);

pub fn find(plan: &Plan) -> Option<Pivot> {
    let ([Nest::Sequential(time, stages)], [axes]) = (&plan.nests[..], &plan.axes[..]) else { return None };
    if time.down || axes.len() < 3 || !stages[0].is_parallel() {
        return None;
    }
    let mut offsets = Vec::new();
    for read in &plan.dependences {
        let row = &read.index[axes[1].index];
        if time.distance(read) != Affine::constant(1) {
            return None;
        } else if *row != read.own[axes[1].index] {
            offsets.push(i32::try_from((row - &read.own[axes[0].index]).as_constant()?).ok()?);
        }
    }
    offsets.dedup();
    if let [offset] = offsets[..] { Some(Pivot(offset.into())) } else { None }
}

impl Sweep<'_> {
    pub fn pivot_blocks(&mut self, builder: &mut Builder, Pivot(offset): Pivot, time: &Direction, stage: &Nest) {
        let (plan, axis) = (self.plan, self.axis(builder, time));
        let (rows, plane) = (self.ring(builder, 1), self.plane(builder));
        let count = builder.greatest(rows.length, 1);
        let row = builder.div(plane, count);
        let row = builder.greatest(row, 1);
        let fitting = builder.div(plan.target.tile_cells(plan.bytes_per_cell() / 2), row);
        let steps = builder.clamp(fitting, 2, MOST_STEPS);
        let steps = builder.least(steps, count);

        let (low, high): (Vec<_>, Vec<_>) = self.corners(builder, 0);
        let last_step = builder.sub(steps, 1);
        let [low, high] = [(0.into(), low), (last_step, high)].map(|(step, ends)| [&[step], &ends[2..]].concat());
        let equation = &plan.system.equations[0];
        let (name, leaves) = (format!("{}.pivots", equation.name), plan.cell_types(0));
        let table = Table { name, rank: low.len(), windowed: false, leaves, narrow: plan.narrow };
        let saved = builder.allocate(table, low, high, None, Replay::Demand(plan.system.key));

        self.blocks_of_steps(builder, axis, steps, |this, builder, block| {
            let [first, last] = [block.low.value, block.high.value].map(|step| {
                let pivot = builder.add(step, offset);
                builder.sub(pivot, rows.low)
            });
            let after_last = builder.add(last, 1);
            let [start, end] = [first, after_last].map(|position| builder.clamp(position, 0, rows.length));
            let pivot_rows = builder.sub(end, start);
            let other_rows = builder.sub(rows.length, pivot_rows);
            in_turn(builder, "phase", 2.into(), |builder, phase| {
                let leading = builder.less(phase, 1);
                let groups = builder.select(leading, 1.into(), other_rows);
                at_once(builder, "group", groups, |builder, group| {
                    let other = builder.add(end, group);
                    let next = builder.add(other, 1);
                    let (start, end) = (builder.select(leading, start, other), builder.select(leading, end, next));
                    this.each_step(builder, time, block, |this, builder, step| {
                        this.pivots = Some((saved, step));
                        let step = builder.add(block.low.value, step);
                        let (before, pivot) = (builder.sub(step, 1), builder.add(step, offset));
                        builder.begin();
                        this.save_row(builder, stage, before, pivot);
                        let then = builder.end(Vec::new());
                        builder.branch(leading, then, Block::default());
                        this.within(builder, stage, &[Arc { ring: rows, start, end }]);
                    });
                });
            });
        });
    }

    /// The table of saved rows. Turns an index in this step's pivot row into an index of it.
    pub fn saved(&self, index: &mut Vec<Atom>) -> Reg {
        let (table, step) = self.pivots.expect("a block of pivots is running");
        index.splice(..2, [step]);
        table
    }

    fn save_row(&mut self, builder: &mut Builder, stage: &Nest, step: Atom, row: Atom) {
        let Nest::Parallel(_, columns) = stage else { unreachable!("the rows are parallel") };
        let (outer, indices) = (self.bindings.clone(), self.plan.in_table_order(0, &self.plan.domains[0].indices));
        self.bindings.extend([(indices[0], step), (indices[1], row)]);
        self.save_cells(builder, &columns[0]);
        self.bindings = outer;
    }

    fn save_cells(&mut self, builder: &mut Builder, nest: &Nest) {
        if let Nest::Parallel(direction, inner) = nest {
            let axis = Axis { down: false, ..self.axis(builder, direction) };
            let body = self.along(builder, &[(direction, axis)], |this, builder| this.save_cells(builder, &inner[0]));
            return builder.push(Vec::new(), Op::Forall { axis, body });
        }
        let (inside, mut index) = (self.is_inside(builder, 0), self.plan.in_table_order(0, &self.index(0)));
        builder.begin();
        let values = self.plan.get(builder, self.tables[0], 0, index.clone(), Route::Broadcast);
        let table = self.saved(&mut index);
        builder.push(Vec::new(), Op::Put { table, index, values });
        let then = builder.end(Vec::new());
        builder.branch(inside, then, Block::default());
    }
}
