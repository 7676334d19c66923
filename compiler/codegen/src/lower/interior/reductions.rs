//! Reductions inside a body, where lanes had better go across the processors than along each one's terms. Their bounds
//! checks are made beforehand, by a loop of their own.

use crystal_loops::Order;
use crystal_machine::{Atom, Axis, Block, Collector, Merge, Op, Reg};
use rustc_hash::FxHashSet;

use super::{Settled, Settlement, Survey, is_local};

/// Whether a block is local code, and reductions in which neighbouring processors read the same rows in step.
pub fn runs_in_step(block: &Block, varying: &mut FxHashSet<Reg>, in_loop: bool) -> bool {
    block.steps.iter().all(|step| {
        let varies = |atom: &Atom| atom.reg().is_some_and(|reg| varying.contains(&reg));
        let reads_varying = step.op.uses().any(|reg| varying.contains(&reg));
        let fits = match &step.op {
            Op::Collect { collector, .. } => matches!(collector, Collector::Merge { merge: Merge::Leafwise(_), .. }),
            Op::Forall { .. } => !reads_varying,
            Op::Fetch { source, .. } if in_loop => !varying.contains(source),
            Op::Get { index, .. } if in_loop => !index.iter().rev().skip(1).any(varies),
            _ => is_local(step),
        };
        let (blocks, in_loop) = (step.op.blocks(), in_loop || matches!(step.op, Op::Forall { .. }));
        let fits = fits && blocks.iter().all(|inner| runs_in_step(inner, varying, in_loop));
        if reads_varying || !blocks.is_empty() {
            varying.extend(&step.results);
        }
        fits
    })
}

impl<'a> Survey<'_, 'a> {
    /// Surveys an inner loop twice: for what is the same on every trip, and then trip by trip, for its checks.
    pub(super) fn check_ahead(&mut self, axis: &Axis, body: &'a Block) {
        let (code, extent, before) = (self.code, self.lowerer.extent(axis), self.interior.positions);
        let (may_split, in_doubt) = (std::mem::take(&mut self.may_split), self.in_doubt);
        let mut own = FxHashSet::default();
        body.walk(&mut |step| own.extend(&step.results));

        let is_occupied = code.lt(0, extent.count);
        self.require(is_occupied);
        self.varying.insert(axis.index);
        let found = self.tentatively(|this| this.block(body));
        for (reg, settled) in found.into_iter().filter(|(reg, _)| own.contains(reg)) {
            if let Settled::Fixed(words) = settled {
                self.fix(reg, words);
            }
        }

        self.varying.remove(&axis.index);
        let (mut truths, (low, high)) = (Vec::new(), self.interior.positions);
        let last = code.fold((0, extent.count), &[low, high], |position, state| {
            (self.interior.positions, self.in_doubt) = ((state[0], state[1]), in_doubt);
            self.lowerer.arrive(axis, &extent, position);
            self.tentatively(|this| {
                this.block(body);
                truths.extend(own.iter().filter_map(|&reg| Some((reg, this.settled_truth(reg)?))));
            });
            (vec![self.interior.positions.0, self.interior.positions.1], Order::Sequential)
        });
        truths.into_iter().for_each(|(reg, truth)| self.fix(reg, vec![code.value(truth)]));
        self.interior.positions =
            (code.select(is_occupied, last[0], before.0), code.select(is_occupied, last[1], before.1));
        self.may_split = may_split;
    }

    /// Gives all that is settled after part of a survey, and then forgets what that part has found.
    fn tentatively(&mut self, part: impl FnOnce(&mut Self)) -> Settlement {
        let (settled, varying, aliases) = (self.interior.settled.clone(), self.varying.clone(), self.aliases.clone());
        part(self);
        (self.varying, self.aliases) = (varying, aliases);
        for (&reg, settled) in &settled {
            if let Settled::Fixed(words) = settled {
                self.lowerer.bind(&[reg], words);
            }
        }
        std::mem::replace(&mut self.interior.settled, settled)
    }

    fn settled_truth(&mut self, reg: Reg) -> Option<bool> {
        self.interior.settled.contains_key(&reg).then(|| self.truth(reg.into()))?
    }
}
