//! Traversals of the IR, and the facts about procedures that follow from them.

use crystal_core::Scalar;
use crystal_value::Type;
use rustc_hash::FxHashSet;

use crate::*;

impl From<Reg> for Atom {
    fn from(reg: Reg) -> Atom {
        Atom::Reg(reg)
    }
}

impl From<i64> for Atom {
    fn from(value: i64) -> Atom {
        Atom::Scalar(Scalar::Int(value))
    }
}

impl From<bool> for Atom {
    fn from(value: bool) -> Atom {
        Atom::Scalar(Scalar::Bool(value))
    }
}

impl Atom {
    pub fn reg(self) -> Option<Reg> {
        match self {
            Atom::Reg(reg) => Some(reg),
            Atom::Scalar(_) => None,
        }
    }

    pub fn int(self) -> Option<i64> {
        match self {
            Atom::Scalar(Scalar::Int(value)) => Some(value),
            _ => None,
        }
    }

    pub fn bool(self) -> Option<bool> {
        match self {
            Atom::Scalar(Scalar::Bool(value)) => Some(value),
            _ => None,
        }
    }
}

impl Axis {
    /// The ascending axis from `low` to `high` inclusive.
    pub fn between(index: Reg, low: Atom, high: Atom) -> Axis {
        let [low, high] = [low, high].map(|value| End { value, strict: false });
        Axis { index, low, high, down: false }
    }

    /// The ascending axis of `count` indices from 0.
    pub fn below(index: Reg, count: Atom) -> Axis {
        Axis { high: End { value: count, strict: true }, ..Axis::between(index, 0.into(), count) }
    }
}

/// Defines a traversal twice, for `&` and `&mut`, so that the two cannot disagree.
macro_rules! traversals {
    ($blocks:ident, $axes:ident, $bound:ident, $operands:ident $(, $mut:tt)?) => {
        impl Op {
            /// The blocks directly inside it.
            pub fn $blocks(&$($mut)? self) -> Vec<&$($mut)? Block> {
                match self {
                    Op::If { then, otherwise, .. } => vec![then, otherwise],
                    Op::Collect {
                        collector: Collector::Merge { merge: Merge::Function { body: merge, .. }, .. }, body, ..
                    } => vec![body, merge],
                    Op::Trace { body, .. }
                    | Op::Map { body, .. }
                    | Op::Forall { body, .. }
                    | Op::Collect { body, .. }
                    | Op::Scan { merge: Merge::Function { body, .. }, .. }
                    | Op::Iterate { body, .. } => vec![body],
                    Op::Wavefront(wavefront) => vec![&$($mut)? wavefront.body],
                    _ => Vec::new(),
                }
            }

            pub fn $axes(&$($mut)? self) -> Vec<&$($mut)? Axis> {
                match self {
                    Op::Map { space, .. } => space.into_iter().collect(),
                    Op::Forall { axis, .. } | Op::Iterate { axis: Some(axis), .. } => vec![axis],
                    Op::Wavefront(wavefront) => vec![&$($mut)? wavefront.rows, &$($mut)? wavefront.columns],
                    _ => Vec::new(),
                }
            }

            /// The registers that it binds for its blocks.
            pub fn $bound(&$($mut)? self) -> Vec<&$($mut)? Reg> {
                match self {
                    Op::Iterate { axis, state, .. } => {
                        axis.into_iter().map(|axis| &$($mut)? axis.index).chain(state).collect()
                    }
                    Op::Collect {
                        collector: Collector::Merge { merge: Merge::Function { left, right, .. }, .. }, ..
                    }
                    | Op::Scan { merge: Merge::Function { left, right, .. }, .. } => {
                        left.into_iter().chain(right).collect()
                    }
                    _ => self.$axes().into_iter().map(|axis| &$($mut)? axis.index).collect(),
                }
            }

            /// What it reads, apart from what its blocks read: the atoms, and the operands that must be registers.
            pub fn $operands(&$($mut)? self) -> (Vec<&$($mut)? Atom>, Vec<&$($mut)? Reg>) {
                fn shown(values: &$($mut)? [Shown]) -> Vec<&$($mut)? Atom> {
                    values.into_iter().flat_map(|value| &$($mut)? value.leaves).collect()
                }
                fn failing(failure: &$($mut)? Failure) -> Vec<&$($mut)? Atom> {
                    match failure {
                        Failure::Undefined(_, values) => shown(values),
                        Failure::Replay(Replay::Keep(_, steps)) => vec![steps],
                        Failure::Replay(_) => Vec::new(),
                    }
                }
                fn ends(axis: &$($mut)? Axis) -> [&$($mut)? Atom; 2] {
                    [&$($mut)? axis.low.value, &$($mut)? axis.high.value]
                }
                let (mut atoms, mut regs) = (Vec::new(), Vec::new());
                match self {
                    Op::Compute { args, .. }
                    | Op::Call { args, .. }
                    | Op::Collective(_, args)
                    | Op::Send { values: args, .. } => atoms.extend(args),
                    Op::Select(condition, then, otherwise) => atoms.extend([condition, then, otherwise]),
                    Op::Check { condition, failure } => {
                        atoms.push(condition);
                        atoms.extend(failing(failure));
                    }
                    Op::Fail(failure) => atoms.extend(failing(failure)),
                    Op::If { condition, .. } => atoms.push(condition),
                    Op::Trace { values, .. } => atoms.extend(shown(values)),
                    Op::Size(reg) | Op::Force(reg) | Op::Scan { source: reg, .. } => regs.push(reg),
                    Op::Fetch { source, index, .. } => {
                        regs.push(source);
                        atoms.push(index);
                    }
                    Op::Map { space, .. } => atoms.extend(space.into_iter().flat_map(ends)),
                    Op::Forall { axis, .. } => atoms.extend(ends(axis)),
                    Op::Collect { collector: Collector::Beta { count, .. }, .. } => atoms.push(count),
                    Op::Iterate { axis, initial, .. } => {
                        atoms.extend(axis.into_iter().flat_map(ends).chain(initial));
                    }
                    Op::Read { slot: reg, index, .. } | Op::Get { table: reg, index, .. } => {
                        regs.push(reg);
                        atoms.extend(index);
                    }
                    Op::Row { table, index, length } => {
                        regs.push(table);
                        atoms.extend(index.into_iter().chain([length]));
                    }
                    Op::Allocate { low, high, window, .. } => {
                        atoms.extend(low.into_iter().chain(high).chain(window));
                    }
                    Op::Put { table, index, values } => {
                        regs.push(table);
                        atoms.extend(index.into_iter().chain(values));
                    }
                    Op::Wavefront(wavefront) => {
                        let Wavefront { rows, columns, systolic, .. } = &$($mut)? **wavefront;
                        atoms.extend(ends(rows).into_iter().chain(ends(columns)));
                        if let Some(Systolic { tables, kept_rows, .. }) = systolic {
                            regs.extend(tables);
                            atoms.push(kept_rows);
                        }
                    }
                    Op::Literal(_) | Op::Open | Op::Collect { .. } => {}
                }
                (atoms, regs)
            }
        }
    };
}

#[allow(clippy::into_iter_on_ref, reason = "one spelling has to serve `&` and `&mut`")]
mod shared {
    use super::*;

    traversals!(blocks, axes, bound, operands);
    traversals!(blocks_mut, axes_mut, bound_mut, operands_mut, mut);
}

impl Op {
    /// The registers that it reads, apart from what its blocks read.
    pub fn uses(&self) -> impl Iterator<Item = Reg> {
        let (atoms, regs) = self.operands();
        atoms.into_iter().filter_map(|atom| atom.reg()).chain(regs.into_iter().copied())
    }

    /// Replaces what it reads, apart from what its blocks read. A tuple, table or slot must stay a register.
    pub fn substitute(&mut self, replace: impl Fn(Atom) -> Atom) {
        let (atoms, regs) = self.operands_mut();
        atoms.into_iter().for_each(|atom| *atom = replace(*atom));
        regs.into_iter().for_each(|reg| *reg = replace((*reg).into()).reg().expect("it stays a register"));
    }
}

impl Block {
    /// Visits every step at any depth, each before the steps inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Step)) {
        for step in &self.steps {
            step.walk(visit);
        }
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Step)) {
        for step in &mut self.steps {
            visit(step);
            step.op.blocks_mut().into_iter().for_each(|block| block.walk_mut(visit));
        }
    }

    /// Replaces what its steps read, and what it and the blocks in it give.
    pub fn substitute(&mut self, replace: &impl Fn(Atom) -> Atom) {
        self.results.iter_mut().for_each(|atom| *atom = replace(*atom));
        for step in &mut self.steps {
            step.op.substitute(replace);
            step.op.blocks_mut().into_iter().for_each(|block| block.substitute(replace));
        }
    }

    pub fn any(&self, mut test: impl FnMut(&Step) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |step| found = found || test(step));
        found
    }
}

impl Step {
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Step)) {
        visit(self);
        self.op.blocks().into_iter().for_each(|block| block.walk(visit));
    }
}

impl System {
    pub fn procs(&self) -> impl Iterator<Item = ProcId> {
        self.equations.iter().flat_map(|equation| {
            [Some(equation.element), equation.start.map(|(_, proc)| proc), equation.bounds].into_iter().flatten()
        })
    }
}

impl Program {
    pub fn new_reg(&mut self, kind: Kind, name: Option<String>) -> Reg {
        self.regs.push(RegInfo { kind, name, range: Interval::ANY });
        Reg(self.regs.len() as u32 - 1)
    }

    pub fn new_proc(&mut self, proc: Proc) -> ProcId {
        self.procs.push(proc);
        ProcId(self.procs.len() as u32 - 1)
    }

    pub fn kind(&self, atom: Atom) -> Kind {
        match atom {
            Atom::Reg(reg) => self[reg].kind.clone(),
            Atom::Scalar(scalar) => Kind::Value(scalar.ty()),
        }
    }

    /// The type of an atom that holds a value, and `Never` for a table or slot.
    pub fn ty(&self, atom: Atom) -> Type {
        match self.kind(atom) {
            Kind::Value(ty) => ty,
            _ => Type::Never,
        }
    }

    /// The procedures that compute the contents of a slot.
    pub fn slot_procs(&self, slot: Reg) -> Vec<ProcId> {
        match self[slot].kind {
            Kind::Lazy(proc) => vec![proc],
            Kind::System(system) => self[system].procs().collect(),
            _ => Vec::new(),
        }
    }

    /// The procedures whose captures a step supplies: those that it calls, or whose slot it opens.
    pub fn supplied(&self, step: &Step) -> Vec<ProcId> {
        match step.op {
            Op::Call { proc, .. } => vec![proc],
            Op::Open => self.slot_procs(step.results[0]),
            _ => Vec::new(),
        }
    }

    /// The procedures that `main` calls or opens, directly or not, with `main` first.
    pub fn reachable(&self) -> Vec<ProcId> {
        let mut found = vec![self.main];
        let mut seen = FxHashSet::from_iter([self.main]);
        let mut next = 0;
        while let Some(&proc) = found.get(next) {
            next += 1;
            self[proc].body.walk(&mut |step| found.extend(self.supplied(step).into_iter().filter(|&p| seen.insert(p))));
        }
        found
    }

    /// The parameters of `main` and the registers that its outermost block defines. Each has one value for the
    /// whole run, and any procedure may read it.
    pub fn globals(&self) -> FxHashSet<Reg> {
        let main = &self[self.main];
        main.params.iter().chain(main.body.steps.iter().flat_map(|step| &step.results)).copied().collect()
    }

    /// The registers that a block reads but does not define, ascending, given the captures of procedures.
    pub fn free_regs(&self, block: &Block) -> Vec<Reg> {
        self.reads(&block.steps, &block.results)
    }

    /// The same for some steps.
    pub fn free_regs_of(&self, steps: &[Step]) -> Vec<Reg> {
        self.reads(steps, &[])
    }

    fn reads(&self, steps: &[Step], results: &[Atom]) -> Vec<Reg> {
        let (mut used, mut defined) = (Vec::new(), FxHashSet::<Reg>::default());
        used.extend(results.iter().filter_map(|atom| atom.reg()));
        let mut visit = |step: &Step| {
            used.extend(step.op.uses());
            used.extend(step.op.blocks().iter().flat_map(|block| &block.results).filter_map(|atom| atom.reg()));
            used.extend(self.supplied(step).into_iter().flat_map(|proc| &self[proc].captures));
            defined.extend(step.results.iter().chain(step.op.bound()));
        };
        steps.iter().for_each(|step| step.walk(&mut visit));
        used.retain(|reg| !defined.contains(reg));
        used.sort_unstable();
        used.dedup();
        used
    }

    /// Sets the `captures` of every reachable procedure.
    pub fn find_captures(&mut self) {
        let (procs, globals) = (self.reachable(), self.globals());
        self.procs.iter_mut().for_each(|proc| proc.captures.clear());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &proc in procs.iter().rev() {
                let mut captures = self.free_regs(&self[proc].body);
                captures.retain(|reg| !globals.contains(reg) && !self[proc].params.contains(reg));
                changed |= captures != self[proc].captures;
                self[proc].captures = captures;
            }
        }
    }
}
