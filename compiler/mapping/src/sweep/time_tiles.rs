//! Several steps of a stencil for each trip through memory.
//!
//! Each tiled axis is taken as a ring, which serves open and periodic boundaries alike. On the first, every thread
//! computes a trapezoid that narrows by the slope at each step, and then the triangle that is left between it and the
//! next. Inside those, and along the second axis, parallelograms that lean back by the slope follow one another.
//!
//! ```text
//!   time  \/ /  /  /\    /\/ /  /  /\        The order respects every dependence in the cone of the slope, so the
//!    ^     \/  /  /  \  /  \/  /  /  \       window of the plain schedule suffices, and nothing is computed twice.
//!    |      \ /  /    \/    \ /  /    \
//! ```

use crystal_core::{Elementary, Prim};
use crystal_machine::{Atom, Axis, Builder};

use crate::plan::schedule::{Direction, Nest};
use crate::plan::slopes::Slope;
use crate::rewrite::arithmetic::{Arithmetic, at_once, in_turn};
use crate::sweep::Sweep;
use crate::sweep::blocks::{Arc, Ring};

const MOST_STEPS: i64 = 32;
/// Rows are cut to this many cells, of which the few that a stencil reads stay in the first level of cache.
const ROW_CELLS: i64 = 1024;
/// A tile leans by whole cache lines along a row, so that its vectors stay aligned.
const ROW_ALIGNMENT: i64 = 16;

/// How one axis is cut. A slope of 0 leaves it whole.
#[derive(Clone, Copy)]
struct Cut {
    ring: Ring,
    slope: Atom,
    width: Atom,
}

struct Shape {
    cuts: Vec<Cut>,
    /// The number of trapezoids.
    chunks: Atom,
    steps: Atom,
}

impl Sweep<'_> {
    pub fn time_tiles(&mut self, builder: &mut Builder, slopes: &[Slope], time: &Direction, stages: &[Nest]) {
        let (axis, stage_count) = (self.axis(builder, time), stages.len() as i64);
        let Shape { cuts, chunks, steps } = self.shape(builder, slopes, stage_count);
        let all_stages = builder.mul(steps, stage_count);
        let last_stage = builder.sub(all_stages, 1);
        // The furthest that each axis leans.
        let leans: Vec<_> = cuts.iter().map(|cut| builder.mul(cut.slope, last_stage)).collect();
        let spreads: Vec<_> = leans.iter().map(|&lean| builder.mul(lean, 2)).collect();
        let has_triangles = builder.less(0, leans[0]);
        let phases = builder.select(has_triangles, 2.into(), 1.into());
        self.blocks_of_steps(builder, axis, steps, |this, builder, block| {
            in_turn(builder, "phase", phases, |builder, phase| {
                at_once(builder, "chunk", chunks, |builder, chunk| {
                    let next = builder.add(chunk, 1);
                    let [start, end] = [chunk, next].map(|chunk| {
                        let scaled = builder.mul(cuts[0].ring.length, chunk);
                        builder.div(scaled, chunks)
                    });
                    let (narrows, beyond) = (builder.less(phase, 1), builder.add(end, spreads[0]));
                    let mut regions = vec![Region {
                        cut: cuts[0],
                        start: builder.select(narrows, start, end),
                        end: builder.select(narrows, end, beyond),
                        narrows,
                        widens: builder.less(0, phase),
                    }];
                    for (&cut, &spread) in cuts.iter().zip(&spreads).skip(1) {
                        let end = builder.add(cut.ring.length, spread);
                        regions.push(Region { cut, start: 0.into(), end, narrows: true.into(), widens: true.into() });
                    }
                    let tile = Tile { time, block, stages, regions: &regions, spreads: &spreads };
                    this.tiles(builder, &tile, &mut Vec::new());
                });
            });
        });
    }

    fn shape(&mut self, builder: &mut Builder, slopes: &[Slope], stages: i64) -> Shape {
        let (plan, rank) = (self.plan, self.plan.axes[0].len());
        let rings: Vec<_> = (1..rank).map(|axis| self.ring(builder, axis)).collect();
        let mut slopes: Vec<_> = slopes.iter().map(|slope| slope.compute(builder, self.terms)).collect();
        if slopes.len() == rings.len() && !plan.target.is_fine() {
            let lines = builder.div_ceil(slopes[rings.len() - 1], ROW_ALIGNMENT.into());
            slopes[rings.len() - 1] = builder.mul(lines, ROW_ALIGNMENT);
        }
        let product = |builder: &mut Builder, rings: &[Ring]| {
            let cells = rings.iter().fold(1.into(), |cells, ring| builder.mul(cells, ring.length));
            builder.greatest(cells, 1)
        };
        let (plane, row) = (product(builder, &rings), product(builder, &rings[slopes.len()..]));
        let chunks = builder.div(plane, plan.target.least_cells());
        let chunks = builder.clamp(chunks, 1, plan.target.threads as i64);

        // A trapezoid has to outlast its steps.
        let (width, loss) = (builder.div(rings[0].length, chunks), builder.mul(slopes[0], 2 * stages));
        let most_steps = builder.div(width, loss);
        let (is_wide, is_large) = (builder.less(0, most_steps), builder.at_most(plan.target.least_cells(), plane));
        let tiled = builder.both(is_wide, is_large);
        let steps = builder.clamp(most_steps, 1, MOST_STEPS);
        let (steps, chunks) = (builder.select(tiled, steps, 1.into()), builder.select(tiled, chunks, 1.into()));

        let rows = builder.div(plan.target.tile_cells(plan.bytes_per_cell()), row);
        let mut rows = builder.greatest(rows, 1);
        let mut cuts = Vec::new();
        for (axis, (&slope, &ring)) in slopes.iter().zip(&rings).enumerate().rev() {
            let mut cut = tiled;
            let mut width = rows;
            if axis > 0 {
                let is_row = axis + 1 == rings.len() && !plan.target.is_fine();
                width = if is_row { ROW_CELLS.into() } else { square_root(builder, rows) };
                let (lean, twice) = (builder.mul(slope, stages), builder.mul(width, 2));
                let lean = builder.mul(lean, steps);
                let least_length = builder.greatest(lean, twice);
                let is_long = builder.at_most(least_length, ring.length);
                cut = builder.both(cut, is_long);
            }
            let whole = builder.greatest(ring.length, 1);
            let (slope, width) = (builder.select(cut, slope, 0.into()), builder.select(cut, width, whole));
            let others = builder.div(rows, width);
            rows = builder.greatest(others, 1);
            cuts.insert(0, Cut { ring, slope, width });
        }
        Shape { cuts, chunks, steps }
    }

    /// Runs the tiles whose corners on the first axes are given.
    fn tiles(&mut self, builder: &mut Builder, tile: &Tile, corners: &mut Vec<Atom>) {
        let Some(region) = tile.regions.get(corners.len()) else { return self.tile(builder, tile, corners) };
        let length = builder.sub(region.end, region.start);
        let count = builder.div_ceil(length, region.cut.width);
        in_turn(builder, "tile", count, |builder, nth| {
            let offset = builder.mul(nth, region.cut.width);
            corners.push(builder.add(region.start, offset));
            self.tiles(builder, tile, corners);
        });
    }

    fn tile(&mut self, builder: &mut Builder, tile: &Tile, corners: &[Atom]) {
        self.each_step(builder, tile.time, tile.block, |this, builder, step| {
            let first_stage = builder.mul(step, tile.stages.len() as i64);
            for (nth, stage) in (0..).zip(tile.stages) {
                let stages_before = builder.add(first_stage, nth);
                let arc = |((region, &corner), &spread): ((&Region, &Atom), &Atom)| {
                    region.arc(builder, corner, spread, stages_before)
                };
                let arcs: Vec<_> = tile.regions.iter().zip(corners).zip(tile.spreads).map(arc).collect();
                this.within(builder, stage, &arcs);
            }
        });
    }
}

struct Tile<'a> {
    time: &'a Direction,
    block: Axis,
    stages: &'a [Nest],
    regions: &'a [Region],
    spreads: &'a [Atom],
}

/// A part of a ring in skewed positions, which are greater than the true ones by the lean of their stage.
struct Region {
    cut: Cut,
    start: Atom,
    end: Atom,
    /// Whether its start moves inwards from stage to stage.
    narrows: Atom,
    /// Whether it reaches its end only in the last stage.
    widens: Atom,
}

impl Region {
    /// The true positions of one stage of the tile with this corner.
    fn arc(&self, builder: &mut Builder, corner: Atom, spread: Atom, stages_before: Atom) -> Arc {
        let lean = builder.mul(self.cut.slope, stages_before);
        let twice = builder.mul(lean, 2);
        let to_come = builder.sub(spread, twice);
        let (lost, missing) =
            (builder.select(self.narrows, twice, 0.into()), builder.select(self.widens, to_come, 0.into()));
        let (start, end) = (builder.add(self.start, lost), builder.sub(self.end, missing));
        let far_corner = builder.add(corner, self.cut.width);
        let (start, end) = (builder.greatest(start, corner), builder.least(end, far_corner));
        Arc { ring: self.cut.ring, start: builder.sub(start, lean), end: builder.sub(end, lean) }
    }
}

fn square_root(builder: &mut Builder, count: Atom) -> Atom {
    let count = builder.compute(Prim::ToFloat, &[count]);
    let root = builder.compute(Prim::Elementary(Elementary::Sqrt), &[count]);
    builder.compute(Prim::Ceil, &[root])
}
