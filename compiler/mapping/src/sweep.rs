//! Builds the loops of a plan.

mod access;
pub mod blocks;
mod carried;
mod cells;
pub mod consumers;
mod holes;
pub mod pivots;
pub mod resume;
mod tables;
mod time_tiles;

use crystal_machine::{Atom, Axis, Block, Builder, Collector, Op, Reg, System, Systolic, Wavefront};

use crate::analysis::domain::outermost;
use crate::analysis::terms::{Bindings, Terms};
use crate::plan::schedule::{Direction, Nest};
use crate::plan::{Plan, Storage};
use crate::rewrite::arithmetic::{between, iterate};
use crate::sweep::blocks::Tiling;
use crate::sweep::carried::Carried;

pub struct Sweep<'a> {
    pub plan: &'a Plan,
    pub terms: &'a mut Terms,
    pub tables: Vec<Reg>,
    /// The indices of every equation that the loops so far have bound.
    pub bindings: Bindings,
    /// The saved pivot rows, which stand in for every row but the reader's own, and this step's number among them.
    pub pivots: Option<(Reg, Atom)>,
    /// The values that other equations have for the cell that is being built.
    pub forwarded: Vec<(usize, Vec<Atom>)>,
    /// The earlier steps, if the loop carries them.
    pub carried: Option<Carried>,
    /// If the innermost open blocks are arms of conditionals on data alone, how many blocks are open outside them.
    pub before_data_guards: Option<usize>,
}

/// Runs what `build` adds so that a failure puts the system on demand, and gives its results.
pub fn speculate(builder: &mut Builder, system: &System, build: impl FnOnce(&mut Builder) -> Vec<Atom>) -> Vec<Reg> {
    builder.span = system.equations[0].span;
    let (port, body) = (builder.port(), builder.block(build));
    let kinds: Vec<_> = body.results.iter().map(|&result| builder.program.kind(result)).collect();
    builder.emit(Op::Collect { port, collector: Collector::Sweep(system.key), body }, kinds)
}

impl<'a> Sweep<'a> {
    pub fn new(plan: &'a Plan, terms: &'a mut Terms) -> Self {
        Sweep {
            plan,
            terms,
            tables: Vec::new(),
            bindings: Bindings::default(),
            pivots: None,
            forwarded: Vec::new(),
            carried: None,
            before_data_guards: None,
        }
    }

    /// Adds a sweep from start to finish, and gives the tables and then the results of the fused merge, or else what it carries.
    pub fn whole(&mut self, builder: &mut Builder) -> Vec<Reg> {
        let plan = self.plan;
        speculate(builder, &plan.system, |builder| {
            let steps = self.extent(builder, 0, 0);
            self.probe_if_vast(builder, steps);
            if let Storage::Carried { steps, .. } = plan.storage {
                return self.carry(builder, steps);
            }
            let window = if let Storage::Window { steps, .. } = plan.storage { Some(steps.into()) } else { None };
            self.allocate(builder, window);
            let merged = self.merging(builder);
            self.tables.iter().map(|&table| table.into()).chain(merged).collect()
        })
    }

    /// The loops, inside the `Collect` of the fused merge if there is one.
    fn merging(&mut self, builder: &mut Builder) -> Vec<Atom> {
        let plan = self.plan;
        builder.begin();
        match (&plan.tiling, &plan.nests[..]) {
            (Some(Tiling::Time(slopes)), [Nest::Sequential(time, stages)]) => {
                self.time_tiles(builder, slopes, time, stages)
            }
            (Some(Tiling::Pivots(pivot)), [Nest::Sequential(time, stages)]) => {
                self.pivot_blocks(builder, *pivot, time, &stages[0])
            }
            _ => self.nests(builder, &plan.nests),
        }
        let body = builder.end(Vec::new());
        let Some(merge) = &plan.fused else { return builder.splice(body) };
        let Op::Collect { port, collector, .. } = &merge.step.op else { unreachable!("only a merge is fused") };
        let kinds: Vec<_> = merge.step.results.iter().map(|&result| builder.program[result].kind.clone()).collect();
        builder
            .emit(Op::Collect { port: *port, collector: collector.clone(), body }, kinds)
            .into_iter()
            .map(Atom::Reg)
            .collect()
    }

    pub fn nests(&mut self, builder: &mut Builder, nests: &[Nest]) {
        for nest in nests {
            match nest {
                Nest::Cell(equation) => self.cells(builder, &[*equation]),
                Nest::Parallel(direction, inner) => {
                    let axis = Axis { down: false, ..self.axis(builder, direction) };
                    let body = self.along(builder, &[(direction, axis)], |this, builder| this.nests(builder, inner));
                    builder.push(Vec::new(), Op::Forall { axis, body });
                }
                Nest::Sequential(direction, inner) => {
                    let axis = self.axis(builder, direction);
                    self.steps(builder, direction, axis, inner);
                }
                Nest::Wavefront(rows, columns, equations) => self.wavefront(builder, [rows, columns], equations),
            }
        }
    }

    pub fn steps(&mut self, builder: &mut Builder, time: &Direction, axis: Axis, inner: &[Nest]) {
        let body = self.along(builder, &[(time, axis)], |this, builder| this.nests(builder, inner));
        iterate(builder, axis, body);
    }

    fn wavefront(&mut self, builder: &mut Builder, sides: [&Direction; 2], equations: &[usize]) {
        let plan = self.plan;
        let [rows, columns] = sides.map(|side| self.axis(builder, side));
        let body = self.along(builder, &[(sides[0], rows), (sides[1], columns)], |this, builder| match plan.systolic {
            Some(_) => this.cells(builder, equations),
            None => equations.iter().for_each(|&equation| this.cells(builder, &[equation])),
        });
        let systolic = plan.systolic.map(|reach| {
            let kept_rows =
                if let Storage::Window { kept, .. } = plan.storage { kept.into() } else { self.extent(builder, 0, 0) };
            Systolic { tables: self.tables.clone(), reach, kept_rows }
        });
        builder.push(Vec::new(), Op::Wavefront(Box::new(Wavefront { rows, columns, body, systolic })));
    }

    /// An axis over all that the equations have along a direction, given the indices that are bound.
    pub fn axis(&mut self, builder: &mut Builder, direction: &Direction) -> Axis {
        let plan = self.plan;
        let [low, high] = [-1, 1].map(|side| {
            let mut value = None;
            for (&equation, &index) in &direction.indices {
                let domain = &plan.domains[equation];
                let outer: Vec<_> =
                    (0..domain.indices.len()).filter(|&at| self.bindings.contains_key(&domain.indices[at])).collect();
                let axis = plan.axes[equation].iter().find(|axis| axis.index == index).expect("each index has an axis");
                let loose = || if side > 0 { axis.high.clone() } else { axis.low.clone() };
                let end = domain.bound(self.terms, index, side, &outer).unwrap_or_else(loose);
                let end = self.compute(builder, &end);
                value = Some(value.map_or(end, |value| builder.compute(outermost(side), &[value, end])));
            }
            value.expect("a direction has an equation")
        });
        between(builder, plan.name_of(&builder.program, direction), low, high, direction.down)
    }

    pub fn along(
        &mut self,
        builder: &mut Builder,
        axes: &[(&Direction, Axis)],
        build: impl FnOnce(&mut Self, &mut Builder),
    ) -> Block {
        let outer = self.bindings.clone();
        for (direction, axis) in axes {
            for (&equation, &index) in &direction.indices {
                self.bindings.insert(self.plan.domains[equation].indices[index], axis.index.into());
            }
        }
        builder.begin();
        build(self, builder);
        self.bindings = outer;
        builder.end(Vec::new())
    }
}
