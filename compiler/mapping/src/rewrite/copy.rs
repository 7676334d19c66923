//! Copies blocks through the builder, which simplifies them for the values that their registers now stand for.

use crystal_core::{Comparison, Prim};
use crystal_machine::{
    Atom, Block, Builder, Failure, Kind, Op, Port, Proc, ProcId, Reg, Replay, Step, SystemId, SystemKey,
};
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::analysis::calls::{is_unbounded, reached};

/// A loop in a cell that may be unneeded is given up after this many turns, which take about a tenth of a second.
pub const PATIENCE: i64 = 1 << 26;

pub trait Rewrite {
    /// Gives the results of what it has added in place of a step, or `None` to have the step copied.
    fn rewrite(&mut self, copier: &mut Copier, builder: &mut Builder, step: &Step) -> Option<Vec<Atom>>;
}

#[derive(Default)]
pub struct Copier {
    atoms: FxHashMap<Reg, Atom>,
    procs: FxHashMap<ProcId, ProcId>,
    ports: FxHashMap<Port, Port>,
    /// The system that goes back on demand if an unbounded loop takes too long.
    pub impatient: Option<SystemKey>,
}

impl Copier {
    pub fn bind(&mut self, regs: &[Reg], atoms: &[Atom]) {
        self.atoms.extend(regs.iter().copied().zip(atoms.iter().copied()));
    }

    pub fn atom(&self, atom: Atom) -> Atom {
        atom.reg().and_then(|reg| self.atoms.get(&reg).copied()).unwrap_or(atom)
    }

    pub fn atoms(&self, atoms: &[Atom]) -> Vec<Atom> {
        atoms.iter().map(|&atom| self.atom(atom)).collect()
    }

    /// Adds a block's steps to the open block, and gives its results.
    pub fn steps(&mut self, builder: &mut Builder, block: &Block, rewrite: &mut dyn Rewrite) -> Vec<Atom> {
        let outer = builder.span;
        for step in &block.steps {
            builder.span = step.span;
            let results = rewrite.rewrite(self, builder, step).unwrap_or_else(|| self.step(builder, step, rewrite));
            self.bind(&step.results, &results);
        }
        builder.span = outer;
        self.atoms(&block.results)
    }

    pub fn step(&mut self, builder: &mut Builder, step: &Step, rewrite: &mut dyn Rewrite) -> Vec<Atom> {
        if let Op::If { condition, then, otherwise } = &step.op {
            let condition = self.atom(*condition);
            if let Some(holds) = condition.bool() {
                return self.steps(builder, if holds { then } else { otherwise }, rewrite);
            }
            let [then, otherwise] =
                [then, otherwise].map(|arm| builder.block(|builder| self.steps(builder, arm, rewrite)));
            return builder.branch(condition, then, otherwise);
        }
        let mut op = step.op.clone();
        op.substitute(|atom| self.atom(atom));
        match &mut op {
            Op::Compute { prim, args, checked: true } => return vec![builder.compute(*prim, args)],
            Op::Compute { prim, args, checked: false } => return vec![builder.compute_total(*prim, args)],
            Op::Select(condition, then, otherwise) => return vec![builder.select(*condition, *then, *otherwise)],
            Op::Check { condition, .. } if condition.bool() == Some(true) => return Vec::new(),
            Op::Open => return vec![self.open(builder, step.results[0], rewrite).into()],
            Op::Call { proc, .. } => *proc = self.proc(builder, *proc, rewrite),
            Op::Send { port, .. } => *port = self.ports.get(port).copied().unwrap_or(*port),
            Op::Collect { port, .. } => *port = *self.ports.entry(*port).insert_entry(builder.port()).get(),
            _ => {}
        }
        op.bound_mut().into_iter().for_each(|reg| *reg = self.fresh(builder, *reg));
        op.axes().into_iter().for_each(|axis| builder.bound_index(axis));
        for block in op.blocks_mut() {
            let original = std::mem::take(block);
            *block = builder.block(|builder| self.steps(builder, &original, rewrite));
        }
        let mut kinds: Vec<_> = step.results.iter().map(|&result| builder.program[result].kind.clone()).collect();
        if let Some(system) = self.impatient.filter(|_| is_unbounded(&op)) {
            limit_turns(builder, &mut op, system);
            kinds.push(Kind::Value(Type::Int));
        }
        let results = builder.emit(op, kinds);
        for (&old, &new) in step.results.iter().zip(&results) {
            builder.program[new].range = builder.program[old].range;
        }
        results.into_iter().map(Atom::Reg).collect()
    }

    fn fresh(&mut self, builder: &mut Builder, reg: Reg) -> Reg {
        let info = builder.program[reg].clone();
        let new = builder.program.new_reg(info.kind, info.name);
        builder.program[new].range = info.range;
        self.atoms.insert(reg, new.into());
        new
    }

    /// Gives a slot a new register, ahead of the procedures that read it, and then copies them.
    fn open(&mut self, builder: &mut Builder, original: Reg, rewrite: &mut dyn Rewrite) -> Reg {
        let slot = self.fresh(builder, original);
        builder.program[slot].kind = match builder.program[original].kind {
            Kind::Lazy(proc) => Kind::Lazy(self.copy_proc(builder, proc, rewrite)),
            Kind::System(system) => {
                let mut system = builder.program[system].clone();
                for equation in &mut system.equations {
                    let start = equation.start.as_mut().map(|start| &mut start.1);
                    for proc in [Some(&mut equation.element), start, equation.bounds.as_mut()].into_iter().flatten() {
                        *proc = self.copy_proc(builder, *proc, rewrite);
                    }
                }
                builder.program.systems.push(system);
                Kind::System(SystemId(builder.program.systems.len() as u32 - 1))
            }
            _ => unreachable!("only a slot is opened"),
        };
        builder.push(vec![slot], Op::Open);
        slot
    }

    /// A callee is shared with the original unless the copy would differ.
    fn proc(&mut self, builder: &mut Builder, proc: ProcId, rewrite: &mut dyn Rewrite) -> ProcId {
        if let Some(&copy) = self.procs.get(&proc) {
            return copy;
        }
        let program = &builder.program;
        let loops = |proc: ProcId| program[proc].body.any(|step| is_unbounded(&step.op));
        let differs = program[proc].captures.iter().any(|reg| self.atoms.contains_key(reg))
            || self.impatient.is_some()
                && reached(program, [proc], |step| program.supplied(step)).into_iter().any(loops);
        if differs { self.copy_proc(builder, proc, rewrite) } else { proc }
    }

    fn copy_proc(&mut self, builder: &mut Builder, proc: ProcId, rewrite: &mut dyn Rewrite) -> ProcId {
        let original = builder.program[proc].clone();
        let copy = builder.program.new_proc(Proc { name: original.name, ..Proc::default() });
        self.procs.insert(proc, copy);
        builder.program[copy].params = original.params.iter().map(|&param| self.fresh(builder, param)).collect();
        builder.begin_proc();
        let results = self.steps(builder, &original.body, rewrite);
        builder.program[copy].body = builder.end(results);
        copy
    }
}

/// Adds a count of turns to the end of a loop's state.
fn limit_turns(builder: &mut Builder, op: &mut Op, system: SystemKey) {
    let Op::Iterate { state, initial, body, .. } = op else { return };
    let turns = builder.value_regs([Type::Int])[0];
    let counting = builder.block(|builder| {
        let patient = builder.compare(turns.into(), Comparison::Less, PATIENCE.into());
        builder.check(patient, Failure::Replay(Replay::Demand(system)));
        vec![builder.compute_total(Prim::Add, &[turns.into(), 1.into()])]
    });
    state.push(turns);
    initial.push(0.into());
    body.steps.extend(counting.steps);
    body.results.extend(counting.results);
}

pub struct Verbatim;

impl Rewrite for Verbatim {
    fn rewrite(&mut self, _: &mut Copier, _: &mut Builder, _: &Step) -> Option<Vec<Atom>> {
        None
    }
}
