//! Processor spaces become nests of loops, of which threads share the outermost.

use crystal_loops::{Order, Value};
use crystal_machine::{Axis, Block, Op, Step};
use crystal_value::Type;

use super::Lowerer;
use super::axes::{Extent, Positions};

use super::interior::Dependence;
use super::tasks::Manner;
use crate::words::Row;

/// The processors of a `Map`, and the cells that they fill.
pub struct Cells<'s, 'a> {
    pub space: &'a [Axis],
    pub extents: &'s [Extent],
    pub body: &'a Block,
    dependence: Dependence,
    pub row: &'s Row,
}

impl<'a> Lowerer<'a> {
    fn dependence(&self, step: &Step) -> Dependence {
        // A processor that takes a space through several steps overwrites what it has read, so it cannot run twice.
        let stores =
            |step: &Step| matches!(&step.op, Op::Forall { body, .. } if body.any(|it| matches!(it.op, Op::Put { .. })));
        let takes_steps = |step: &Step| matches!(&step.op, Op::Iterate { body, .. } if body.any(stores));
        let is_tile = step.op.blocks().into_iter().any(|body| body.any(takes_steps));
        if is_tile || self.facts.is_serial(step) { Dependence::InOrder } else { Dependence::None }
    }

    pub(super) fn forall(&mut self, step: &'a Step, axis: &'a Axis, body: &'a Block) {
        let (extent, dependence) = (self.extent(axis), self.dependence(step));
        if let Some([first, last, begun @ ..]) = self.scope.settled.get(&axis.index).cloned().as_deref() {
            let code = self.code;
            self.reduce(self.ports_of([body])[0], begun, code.lt(0, code.add(*first, *last)), &[]);
            return self.along(axis, &extent, (*first, code.sub(extent.count, *last)), body, dependence);
        }
        let words = Extent::words(&[extent]);
        self.distribute((step, body), &[extent.count], &words, Manner::Independent, |this, positions, words| {
            let extent = Extent::with_words(&[extent], words)[0];
            this.along(axis, &extent, positions, body, dependence);
        });
    }

    /// The cells are one flat block, and each level of rows above them another.
    pub(super) fn map(&mut self, step: &'a Step, space: &'a [Axis], body: &'a Block) -> Vec<Value> {
        let (code, row, dependence) = (self.code, self.row(&body.results), self.dependence(step));
        let extents: Vec<_> = space.iter().map(|axis| self.extent(axis)).collect();
        let counts: Vec<_> = extents.iter().map(|extent| extent.count).collect();
        let product =
            |counts: &[Value]| counts.iter().fold(code.value(1), |all, &count| code.saturating_mul(all, count));
        let cells = self.allocate(product(&counts), row.size);

        let (mut tuples, mut below) = (cells, row.clone());
        for level in (1..counts.len()).rev() {
            let (header, count) = (Row::new(Type::tuple(below.ty.clone())), product(&counts[..level]));
            let headers = self.allocate(count, header.size);
            header.fill(code, headers, count, |position| {
                vec![below.skip(code, tuples, code.mul(position, counts[level])), counts[level]]
            });
            (tuples, below) = (headers, header);
        }

        let manner = match row.is_flat() {
            true if self.contraction(space, body).is_some() => Manner::Coarse,
            true => Manner::Independent,
            false => Manner::Delivering,
        };
        let (words, was_in_task) = ([vec![cells], Extent::words(&extents)].concat(), self.scope.in_task);
        self.distribute((step, body), &counts, &words, manner, |this, positions, words| {
            let extents = Extent::with_words(&extents, &words[1..]);
            this.fill_cells(&Cells { space, extents: &extents, body, dependence, row: &row }, positions, words[0]);
            if manner == Manner::Delivering && this.scope.in_task != was_in_task {
                let first_cell =
                    |position| extents[1..].iter().fold(position, |all, extent| code.mul(all, extent.count));
                this.deliver(&row, words[0], (first_cell(positions.0), first_cell(positions.1)));
            }
        });
        vec![tuples, counts[0]]
    }

    /// Runs the processors at some positions of the first axis, whose cells would start at `base` for position 0.
    fn fill_cells(&mut self, cells: &Cells<'_, 'a>, positions: Positions, base: Value) {
        let (code, &Cells { space, extents, body, dependence, row }) = (self.code, cells);
        if let Some(contraction) = self.contraction(space, body).filter(|_| dependence == Dependence::None) {
            return self.contract(&contraction, cells, positions, base);
        }
        let Some(inner) = extents.get(1) else {
            let store = |position, words: &[Value]| row.store(code, row.item(base, position), words);
            if let Some(batch) = self.batch(&space[0], body).filter(|_| dependence == Dependence::None) {
                return self.in_batches(&batch, (&space[0], &extents[0]), positions, body, &store);
            }
            return self.processors(positions, &[(space[0].index, extents[0].line())], body, dependence, &store);
        };
        self.around(positions, body, Order::Sequential, |this, position| {
            this.arrive(&space[0], &extents[0], position);
            let before = extents[1..].iter().fold(position, |all, extent| code.mul(all, extent.count));
            let rest = Cells { space: &space[1..], extents: &extents[1..], ..*cells };
            this.fill_cells(&rest, (code.value(0), inner.count), row.skip(code, base, before));
        });
    }
}
