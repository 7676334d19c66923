//! Finds a system's slot and every read of it, each with what is known where it stands.

use crystal_machine::{Atom, Axis, Block, Kind, Op, ProcId, Program, Reg, Step, SystemId};
use rustc_hash::FxHashSet;

use crate::analysis::affine::Affine;
use crate::analysis::facts::Facts;
use crate::analysis::terms::{Term, Terms};

/// Where a step is: from the procedure's body, the step and which of its blocks, down to the step itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub proc: ProcId,
    pub path: Vec<(usize, usize)>,
    pub step: usize,
}

impl Position {
    /// The steps around it, outermost first, and then itself.
    pub fn steps<'p>(&self, program: &'p Program) -> Vec<&'p Step> {
        let mut block = &program[self.proc].body;
        let mut steps = Vec::new();
        for &(step, inner) in &self.path {
            steps.push(&block.steps[step]);
            block = block.steps[step].op.blocks()[inner];
        }
        steps.push(&block.steps[self.step]);
        steps
    }

    /// The position of the step around it that is nested this deep.
    pub fn outer(&self, depth: usize) -> Position {
        let step = self.path.get(depth).map_or(self.step, |link| link.0);
        Position { proc: self.proc, path: self.path[..depth].to_vec(), step }
    }

    pub fn step<'p>(&self, program: &'p Program) -> &'p Step {
        self.steps(program)[self.path.len()]
    }

    /// Whether it is that step, or inside it.
    pub fn is_within(&self, other: &Position) -> bool {
        self.path.len() >= other.path.len() && self.outer(other.path.len()) == *other
    }

    /// Whether the two are in opposite arms of a conditional.
    pub fn excludes(&self, other: &Position) -> bool {
        let parting = self.path.iter().zip(&other.path).find(|(a, b)| a != b);
        self.proc == other.proc && parting.is_some_and(|(a, b)| a.0 == b.0)
    }

    pub fn block_mut<'p>(&self, program: &'p mut Program) -> &'p mut Block {
        let enter =
            |block: &'p mut Block, &(step, inner): &(usize, usize)| block.steps[step].op.blocks_mut().remove(inner);
        self.path.iter().fold(&mut program[self.proc].body, enter)
    }
}

/// The registers that a step at some position may read, among those that the code after it mentions.
pub struct Visible {
    owner: usize,
    own: FxHashSet<Reg>,
}

impl Visible {
    pub fn at(program: &Program, terms: &Terms, position: &Position) -> Visible {
        let mut own: FxHashSet<_> = program[position.proc].params.iter().copied().collect();
        let mut block = &program[position.proc].body;
        for &(step, inner) in &position.path {
            own.extend(block.steps[..step].iter().flat_map(|step| &step.results).chain(block.steps[step].op.bound()));
            block = block.steps[step].op.blocks()[inner];
        }
        own.extend(block.steps[..position.step].iter().flat_map(|step| &step.results));
        let owner = terms.procs.iter().position(|&proc| proc == position.proc).expect("the position is reachable");
        Visible { owner, own }
    }

    pub fn has(&self, terms: &Terms, reg: Reg) -> bool {
        terms.owner(reg) < self.owner || self.own.contains(&reg)
    }

    pub fn has_term(&self, terms: &Terms, term: Term) -> bool {
        terms.regs(term).iter().all(|&reg| self.has(terms, reg))
    }

    pub fn has_form(&self, terms: &Terms, form: &Affine) -> bool {
        form.terms().all(|term| self.has_term(terms, term))
    }
}

#[derive(Clone)]
pub struct Read {
    pub position: Position,
    /// The first leaf of its value, which identifies it in any copy of its block.
    pub result: Option<Reg>,
    pub equation: usize,
    pub index: Vec<Affine>,
    pub facts: Facts,
    /// The loops around it in its procedure, outermost first, but for those around the slot too.
    pub loops: Vec<Loop>,
}

#[derive(Clone)]
pub struct Loop {
    /// How deep its step is nested.
    pub depth: usize,
    pub axis: Option<Axis>,
    /// Whether it may end before its axis does.
    pub is_search: bool,
}

pub struct Uses {
    pub slot: Reg,
    pub open: Position,
    pub reads: Vec<Read>,
}

/// `None` if the system is never opened.
pub fn find(program: &Program, terms: &mut Terms, system: SystemId) -> Option<Uses> {
    let (mut open, mut found) = (None, Vec::new());
    for &proc in &terms.procs {
        search(&program[proc].body, &mut Position { proc, path: Vec::new(), step: 0 }, &mut |step, position| {
            let slot = match step.op {
                Op::Open => step.results[0],
                Op::Read { slot, .. } => slot,
                _ => return,
            };
            match step.op {
                _ if program[slot].kind != Kind::System(system) => {}
                Op::Open => open = Some((slot, position.clone())),
                _ => found.push(position.clone()),
            }
        });
    }
    let (slot, open) = open?;
    let mut reads: Vec<_> = found.into_iter().map(|position| describe(program, terms, position)).collect();
    for read in reads.iter_mut().filter(|read| read.position.proc == open.proc) {
        read.loops.retain(|around| around.depth >= open.path.len());
    }
    Some(Uses { slot, open, reads })
}

fn search(block: &Block, position: &mut Position, visit: &mut impl FnMut(&Step, &Position)) {
    for (at, step) in block.steps.iter().enumerate() {
        position.step = at;
        visit(step, position);
        for (which, inner) in step.op.blocks().into_iter().enumerate() {
            position.path.push((at, which));
            search(inner, position, visit);
            position.path.pop();
        }
    }
}

fn describe(program: &Program, terms: &mut Terms, position: Position) -> Read {
    let (mut facts, mut loops) = (Facts::default(), Vec::new());
    let mut block = &program[position.proc].body;
    for (depth, &(at, which)) in position.path.iter().enumerate() {
        assume_checks(&block.steps[..at], terms, &mut facts);
        let op = &block.steps[at].op;
        assume_inside(op, which, terms, &mut facts);
        let (axes, is_search) = (op.axes(), matches!(op, Op::Iterate { body, .. } if body.results[0] != true.into()));
        loops.extend(axes.iter().map(|&&axis| Loop { depth, axis: Some(axis), is_search }));
        if axes.is_empty() && repeats(op, which) {
            loops.push(Loop { depth, axis: None, is_search });
        }
        block = op.blocks()[which];
    }
    assume_checks(&block.steps[..position.step], terms, &mut facts);
    let step = &block.steps[position.step];
    let Op::Read { equation, index, .. } = &step.op else { unreachable!("only reads are found") };
    let index = index.iter().map(|&atom| terms.affine_of(atom)).collect();
    Read { result: step.results.first().copied(), equation: *equation, index, position, facts, loops }
}

/// Whether one of a step's blocks may run more than once.
pub fn repeats(op: &Op, which: usize) -> bool {
    !matches!((op, which), (Op::If { .. } | Op::Trace { .. }, _) | (Op::Collect { .. }, 0))
}

fn assume_checks(steps: &[Step], terms: &mut Terms, facts: &mut Facts) {
    for step in steps {
        if let Op::Check { condition, .. } = step.op {
            assume(condition, true, terms, facts);
        }
    }
}

pub fn assume(condition: Atom, outcome: bool, terms: &mut Terms, facts: &mut Facts) {
    let condition = terms.of(condition);
    facts.assume(terms, condition, outcome);
}

/// Adds what holds inside one of a step's blocks.
pub fn assume_inside(op: &Op, which: usize, terms: &mut Terms, facts: &mut Facts) {
    if let Op::If { condition, .. } = op {
        assume(*condition, which == 0, terms, facts);
    }
    op.axes().into_iter().for_each(|axis| facts.assume_on(terms, axis));
}
