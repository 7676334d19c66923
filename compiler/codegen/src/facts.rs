//! What lowering needs to know of the whole program before it starts.

use crystal_core::Prim;
use crystal_machine::*;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ownership::Ownership;

pub struct Facts<'a> {
    program: &'a Program,
    /// The step that defines each register, if one does.
    pub definitions: FxHashMap<Reg, &'a Step>,
    /// The registers that something reads.
    pub used: FxHashSet<Reg>,
    /// The globals that a procedure other than `main` reads.
    pub shared: FxHashSet<Reg>,
    /// The indices of all axes.
    pub indices: FxHashSet<Reg>,
    pub recursive: FxHashSet<ProcId>,
    pub windows: FxHashMap<TableId, Window>,
    pub ownership: Ownership,
    /// What each procedure changes outside itself.
    changes: FxHashMap<ProcId, FxHashSet<Store>>,
}

/// What every `Allocate` of a windowed table agrees on.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub low: Option<i64>,
    pub steps: Option<i64>,
}

/// Memory that fills as it is asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Store {
    System(SystemId),
    Table(TableId),
}

impl<'a> Facts<'a> {
    pub fn new(program: &'a Program) -> Facts<'a> {
        let procs = program.reachable();
        let mut facts = Facts {
            program,
            definitions: FxHashMap::default(),
            used: FxHashSet::default(),
            shared: FxHashSet::default(),
            indices: FxHashSet::default(),
            recursive: FxHashSet::default(),
            windows: FxHashMap::default(),
            ownership: Ownership::default(),
            changes: FxHashMap::default(),
        };
        let mut calls = Vec::new();
        for &proc in &procs {
            let body = &program[proc].body;
            facts.used.extend(body.results.iter().filter_map(|atom| atom.reg()));
            body.walk(&mut |step| {
                facts.record(step);
                calls.extend(program.supplied(step).into_iter().map(|callee| (proc.0, callee.0)));
            });
            if proc != program.main {
                facts.shared.extend(program.free_regs(body));
            }
        }
        let globals = program.globals();
        facts.shared.retain(|reg| globals.contains(reg));
        facts.ownership = Ownership::new(program, &procs, &facts.shared);

        let calls = DiGraph::<(), ()>::from_edges(calls);
        for group in kosaraju_scc(&calls) {
            let id = |node: &NodeIndex| ProcId(node.index() as u32);
            if group.len() > 1 || calls.contains_edge(group[0], group[0]) {
                facts.recursive.extend(group.iter().map(id));
            }
            while group.iter().map(id).filter(|&proc| facts.find_changes(proc)).count() > 0 {}
        }
        facts
    }

    fn record(&mut self, step: &'a Step) {
        self.definitions.extend(step.results.iter().map(|&reg| (reg, step)));
        self.indices.extend(step.op.axes().iter().map(|axis| axis.index));
        self.used.extend(step.op.uses());
        self.used.extend(step.op.blocks().iter().flat_map(|block| &block.results).filter_map(|atom| atom.reg()));
        if let Op::Allocate { low, window: Some(steps), .. } = &step.op
            && let Kind::Table(table) = self.program[step.results[0]].kind
        {
            let new = Window { low: low[0].int(), steps: steps.int() };
            let old = self.windows.entry(table).or_insert(new);
            old.low = old.low.filter(|_| old.low == new.low);
            old.steps = old.steps.filter(|_| old.steps == new.steps);
        }
    }

    /// Whether an int is computed as a power of two.
    pub fn is_power_of_two(&self, atom: Atom) -> bool {
        let step = atom.reg().and_then(|reg| self.definitions.get(&reg));
        matches!(step.map(|step| &step.op), Some(Op::Compute { prim: Prim::Power, args, .. }) if args[0].int() == Some(2))
    }

    /// An int as a register and a small constant, which is 0 unless a step adds it.
    pub fn as_offset(&self, atom: Atom) -> Option<(Reg, i64)> {
        let reg = atom.reg()?;
        let Some(Op::Compute { prim: prim @ (Prim::Add | Prim::Subtract), args, .. }) =
            self.definitions.get(&reg).map(|step| &step.op)
        else {
            return Some((reg, 0));
        };
        let constant = i64::from(i32::try_from(args[1].int()?).ok()?);
        Some((args[0].reg()?, if *prim == Prim::Add { constant } else { -constant }))
    }

    /// Whether it found more than was known.
    fn find_changes(&mut self, proc: ProcId) -> bool {
        let changes = self.changed_by(&self.program[proc].body, true);
        let known = self.changes.entry(proc).or_default();
        let before = known.len();
        known.extend(changes);
        known.len() > before
    }

    /// Whether the processors of a step must run one after another, because they fill a system or advance a sweep
    /// that lies outside it.
    pub fn is_serial(&self, step: &Step) -> bool {
        step.op.blocks().into_iter().any(|block| !self.changed_by(block, false).is_empty())
    }

    /// The stores outside a block that it changes, with or without those of its own `Put`s.
    fn changed_by(&self, block: &Block, puts: bool) -> FxHashSet<Store> {
        let (mut changed, mut own) = (FxHashSet::default(), FxHashSet::default());
        block.walk(&mut |step| {
            match step.op {
                Op::Read { slot, .. } => changed.extend(self.store(slot)),
                Op::Put { table, .. } if puts => changed.extend(self.store(table)),
                Op::Open | Op::Allocate { .. } => own.extend(self.store(step.results[0])),
                _ => {}
            }
            for proc in self.program.supplied(step) {
                changed.extend(self.changes.get(&proc).into_iter().flatten());
                own.extend(self.allocated_by(proc));
            }
        });
        changed.retain(|store| !own.contains(store));
        changed
    }

    /// The tables that a procedure allocates and returns.
    fn allocated_by(&self, proc: ProcId) -> impl Iterator<Item = Store> {
        let results = self.program[proc].body.results.iter().filter_map(|atom| atom.reg());
        let is_new = |reg: &Reg| self.definitions.get(reg).is_some_and(|step| matches!(step.op, Op::Allocate { .. }));
        let is_own = move |reg: &Reg| self.program[proc].body.steps.iter().any(|step| step.results.contains(reg));
        results.filter(is_new).filter(is_own).filter_map(|reg| self.store(reg))
    }

    fn store(&self, reg: Reg) -> Option<Store> {
        match self.program[reg].kind {
            Kind::System(system) => Some(Store::System(system)),
            Kind::Table(table) => Some(Store::Table(table)),
            Kind::Value(_) | Kind::Lazy(_) => None,
        }
    }
}
