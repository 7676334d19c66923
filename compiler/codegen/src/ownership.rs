//! Finds the `Update`s that may overwrite their operand.
//!
//! A register *owns* a tuple if nothing else points to its elements. A new tuple is owned, and stays so while steps
//! only read it. Its last use may then take it over: an `Update`, either branch of an `If`, or the state of an
//! `Iterate`. State that is not owned at first can be copied once, if each trip hands it on owned.
//!
//! Only tuples of scalars take part, as an older tuple must never point into a younger frame.

use crystal_machine::*;
use crystal_value::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::words::has_pointers;

#[derive(Default)]
pub struct Ownership {
    /// The results of the `Update`s that work in place.
    pub in_place: FxHashSet<Reg>,
    /// The state registers that start as a copy of their initial value.
    pub copied: FxHashSet<Reg>,
}

impl Ownership {
    /// Any procedure may read a `shared` register at any time, so none is ever owned.
    pub fn new(program: &Program, procs: &[ProcId], shared: &FxHashSet<Reg>) -> Ownership {
        let mut analysis = Analysis { program, shared, found: Ownership::default() };
        for body in procs.iter().map(|&proc| &program[proc].body).filter(|body| body.any(is_update)) {
            analysis.block(body, FxHashSet::default(), None);
        }
        analysis.found
    }
}

struct Analysis<'a> {
    program: &'a Program,
    shared: &'a FxHashSet<Reg>,
    found: Ownership,
}

fn is_update(step: &Step) -> bool {
    matches!(step.op, Op::Collective(Collective::Update, _))
}

fn is_flat(ty: &Type) -> bool {
    matches!(ty, Type::Tuple(element) if !has_pointers(element))
}

impl Analysis<'_> {
    /// Whether each result of a block is owned, given the registers that it owns at first. If the result at `go_on`
    /// is false, no trip follows, and so it does not matter.
    fn block(&mut self, block: &Block, mut owned: FxHashSet<Reg>, go_on: Option<usize>) -> Vec<bool> {
        let go_on = go_on.map(|position| block.results[position]);
        let reads = self.reads(block);
        let mut last_read = FxHashMap::default();
        for (position, regs) in reads.iter().enumerate() {
            last_read.extend(regs.iter().map(|&reg| (reg, position)));
        }
        last_read.extend(block.results.iter().filter_map(|atom| atom.reg()).map(|reg| (reg, usize::MAX)));

        for (position, step) in block.steps.iter().enumerate() {
            let given = reads[position].iter().copied().filter(|reg| last_read[reg] == position && owned.remove(reg));
            let given = given.collect();
            let fresh = self.step(step, given, go_on.filter(|_| position + 1 == block.steps.len()));
            if !self.only_reads(step) {
                reads[position].iter().for_each(|reg| _ = owned.remove(reg));
            }
            let results = step.results.iter().zip(fresh).filter(|&(reg, fresh)| fresh && !self.shared.contains(reg));
            owned.extend(results.map(|(&reg, _)| reg).filter(|&reg| is_flat(&self.program.ty(reg.into()))));
        }
        let once = |atom: &Atom| block.results.iter().filter(|&other| other == atom).count() == 1;
        let is_owned = |atom: &Atom| atom.reg().is_some_and(|reg| owned.contains(&reg)) && once(atom);
        block.results.iter().map(|atom| go_on == Some(false.into()) || is_owned(atom)).collect()
    }

    /// What each step reads. To use a slot is to read all that its procedures capture.
    fn reads(&self, block: &Block) -> Vec<FxHashSet<Reg>> {
        let mut behind: FxHashMap<Reg, FxHashSet<Reg>> = FxHashMap::default();
        let reads = |step: &Step| {
            let mut regs = FxHashSet::from_iter(self.program.free_regs_of(std::slice::from_ref(step)));
            let indirect: Vec<Reg> = regs.iter().filter_map(|reg| behind.get(reg)).flatten().copied().collect();
            regs.extend(indirect);
            if let Op::Open = step.op {
                behind.insert(step.results[0], regs.clone());
            }
            regs
        };
        block.steps.iter().map(reads).collect()
    }

    /// Whether each result of a step is owned, given the owned registers that nothing after it reads.
    fn step(&mut self, step: &Step, given: FxHashSet<Reg>, go_on: Option<Atom>) -> Vec<bool> {
        match &step.op {
            Op::Collective(Collective::Update, args) => {
                self.found.in_place.remove(&step.results[0]);
                if args[0].reg().is_some_and(|reg| given.contains(&reg)) {
                    self.found.in_place.insert(step.results[0]);
                }
            }
            Op::If { then, otherwise, .. } => {
                // A branch cannot see what the slots opened before it capture.
                let given = if self.uses_slots(step, &given) { FxHashSet::default() } else { given };
                let go_on = step.results.iter().position(|&reg| go_on == Some(reg.into()));
                let then = self.block(then, given.clone(), go_on);
                let otherwise = self.block(otherwise, given, go_on);
                return then.into_iter().zip(otherwise).map(|(a, b)| a && b).collect();
            }
            Op::Iterate { state, body, .. } if body.any(is_update) => {
                self.iterate(state, body);
            }
            op => {
                for block in op.blocks().into_iter().filter(|block| block.any(is_update)) {
                    self.block(block, FxHashSet::default(), None);
                }
            }
        }
        vec![Self::is_new(step); step.results.len()]
    }

    /// Finds the most state that stays owned from trip to trip.
    fn iterate(&mut self, state: &[Reg], body: &Block) {
        let read = self.program.free_regs(body);
        let mut owned: FxHashSet<Reg> = state.iter().copied().filter(|reg| read.contains(reg)).collect();
        owned.retain(|&reg| {
            let ty = self.program.ty(reg.into());
            is_flat(&ty) && body.any(|step| is_update(step) && self.program.ty(step.results[0].into()) == ty)
        });
        loop {
            let (next, before) = (self.block(body, owned.clone(), Some(0)), owned.len());
            state.iter().zip(&next[1..]).filter(|(_, kept)| !**kept).for_each(|(reg, _)| _ = owned.remove(reg));
            if owned.len() == before {
                break;
            }
        }
        state.iter().for_each(|reg| _ = self.found.copied.remove(reg));
        self.found.copied.extend(owned);
    }

    /// Whether a step uses a slot, opened outside it, that may capture one of these registers.
    fn uses_slots(&self, step: &Step, regs: &FxHashSet<Reg>) -> bool {
        let mut pending =
            if regs.is_empty() { Vec::new() } else { self.program.free_regs_of(std::slice::from_ref(step)) };
        let mut seen = FxHashSet::default();
        while let Some(slot) = pending.pop() {
            for &captured in self.program.slot_procs(slot).into_iter().flat_map(|proc| &self.program[proc].captures) {
                if regs.contains(&captured) {
                    return true;
                }
                pending.extend(Some(captured).filter(|&reg| seen.insert(reg)));
            }
        }
        false
    }

    /// Whether the result of a step has memory of its own.
    fn is_new(step: &Step) -> bool {
        use Collective::*;
        matches!(
            step.op,
            Op::Map { .. }
                | Op::Scan { .. }
                | Op::Collective(Update | Make(_), _)
                | Op::Collect { collector: Collector::Pack | Collector::Beta { .. }, .. }
        )
    }

    /// Whether a step leaves no pointer to a tuple that it reads.
    fn only_reads(&self, step: &Step) -> bool {
        let is_clean = |&reg: &Reg| {
            let ty = self.program.ty(reg.into());
            !has_pointers(&ty) || Self::is_new(step) && is_flat(&ty)
        };
        let mut sends_pointers = false;
        step.walk(&mut |step| {
            if let Op::Send { values, .. } = &step.op {
                sends_pointers |= values.iter().any(|&atom| has_pointers(&self.program.ty(atom)));
            }
        });
        !sends_pointers && step.results.iter().all(is_clean)
    }
}
