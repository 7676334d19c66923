//! Merges over a whole table, which can take each cell as the sweep computes it, so that the table need not be kept.

use crystal_core::Comparison::{Less, LessEqual};
use crystal_core::Prim;
use crystal_machine::{Atom, Block, Builder, Collector, Grouping, Merge, Op, Program, Reg, Step};

use crate::analysis::affine::Affine;
use crate::analysis::domain::Domain;
use crate::analysis::facts::Facts;
use crate::analysis::reads::{Position, Read, Visible};
use crate::analysis::terms::{Node, Terms};
use crate::rewrite::copy::{Copier, Rewrite};

pub struct Fused {
    pub position: Position,
    /// The `Collect`.
    pub step: Step,
    pub equation: usize,
    /// For each index of the equation, that of the merge's loop over it.
    axes: Vec<Reg>,
}

/// Finds a merge in the block of `place` that could run there.
pub fn find(
    program: &Program,
    terms: &mut Terms,
    (slot, place): (Reg, &Position),
    domains: &[Domain],
    reads: &[Read],
) -> Option<Fused> {
    let visible = Visible::at(program, terms, place);
    let mut positions: Vec<_> = reads.iter().map(|read| read.position.outer(place.path.len())).collect();
    positions.dedup();
    let fuse = |position: Position| {
        let step = position.step(program);
        let Op::Collect { collector, body, .. } = &step.op else { return None };
        let Collector::Merge { merge: Merge::Leafwise(_), grouping: Grouping::Free } = collector else { return None };
        let mut inside = reads.iter().filter(|read| read.position.is_within(&position));
        let (read, axes) = (inside.next()?, nest_of(body)?);
        let (domain, mut unused) = (&domains[read.equation], axes);
        let axis = |index: &Affine| {
            let (&[(term, 1)], 0) = (&index.parts[..], index.constant) else { return None };
            unused.iter().position(|&axis| *terms.node(term) == Node::Opaque(axis)).map(|at| unused.remove(at))
        };
        let axes: Vec<_> = read.index.iter().map(axis).collect::<Option<_>>()?;
        // The sweep has to visit every processor of the merge, so only the loops may vouch for the read.
        let mut facts = Facts::default();
        read.loops.iter().filter_map(|around| around.axis).for_each(|axis| facts.assume_on(terms, &axis));
        let fits = unused.is_empty()
            && read.position.steps(program)[position.path.len()..].iter().all(|step| !matches!(step.op, Op::If { .. }))
            && !body.any(|step| matches!(step.op, Op::Check { .. }))
            && domain.constraints.iter().all(|bound| domain.admits(terms, &facts, bound, &read.index))
            && domain.filters.is_empty()
            && inside.all(|other| other.equation == read.equation && other.index == read.index)
            && !body.any(|step| matches!(step.op, Op::Call { .. } | Op::Force(_) | Op::Open))
            && !body.any(|step| matches!(step.op, Op::Read { slot: other, .. } if other != slot))
            && program.free_regs(body).into_iter().all(|reg| reg == slot || visible.has(terms, reg));
        fits.then(|| Fused { position, step: step.clone(), equation: read.equation, axes })
    };
    positions.into_iter().find_map(fuse)
}

/// The indices of a block's loops, if each holds only the next and what its ends need.
fn nest_of(block: &Block) -> Option<Vec<Reg>> {
    let is_local = |step: &Step| matches!(step.op, Op::Compute { .. } | Op::Select(..) | Op::Size(_));
    match block.steps.split_last() {
        Some((last, before)) if before.iter().all(is_local) => match &last.op {
            Op::Forall { axis, body } => return Some([vec![axis.index], nest_of(body)?].concat()),
            Op::Trace { body, .. } => return nest_of(body),
            _ => {}
        },
        _ => {}
    }
    (!block.any(|step| !step.op.axes().is_empty())).then(Vec::new)
}

impl Fused {
    /// Adds what the merge does with one cell.
    pub fn take(&self, builder: &mut Builder, index: &[Atom], values: &[Atom]) {
        let Op::Collect { body, .. } = &self.step.op else { unreachable!("only a merge is fused") };
        Copier::default().steps(builder, body, &mut AtCell { axes: &self.axes, index, values });
    }
}

struct AtCell<'a> {
    axes: &'a [Reg],
    index: &'a [Atom],
    values: &'a [Atom],
}

impl Rewrite for AtCell<'_> {
    fn rewrite(&mut self, copier: &mut Copier, builder: &mut Builder, step: &Step) -> Option<Vec<Atom>> {
        match &step.op {
            Op::Read { .. } => Some(self.values.to_vec()),
            Op::Forall { axis, body } => {
                let index = self.index[self.axes.iter().position(|&own| own == axis.index)?];
                copier.bind(&[axis.index], &[index]);
                let (low, high) = (copier.atom(axis.low.value), copier.atom(axis.high.value));
                let [above, below] = [(low, axis.low, index), (index, axis.high, high)].map(|(less, end, greater)| {
                    builder.compare(less, if end.strict { Less } else { LessEqual }, greater)
                });
                let inside = builder.compute(Prim::And, &[above, below]);
                let then = builder.block(|builder| copier.steps(builder, body, self));
                Some(builder.branch(inside, then, Block::default()))
            }
            _ => None,
        }
    }
}
