//! The blocks under construction, with the variables that each binds and the definitions that it holds.

use crystal_core::{self as core, DefId, Expr, ExprKind, Place, Var};
use crystal_machine::{Atom, Axis, Block, Collector, Op, ProcId, Reg, Shown};
use rustc_hash::FxHashMap;

use crate::{Leaves, Translator};

/// How control enters a block, each time that it is in the block around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Once,
    /// One arm of the conditional with this serial number.
    Arm(u32, bool),
    /// The procedure of a lazy constant.
    Lazy,
    /// The body of a sequential loop.
    Loop,
    /// The body that each processor of a space runs.
    Processor,
    /// The procedure of a function or equation. Its calls may be `many` processors of a space.
    Proc {
        many: bool,
    },
}

impl Entry {
    fn repeats(self) -> bool {
        matches!(self, Entry::Loop | Entry::Processor | Entry::Proc { .. })
    }
}

/// One binding of a variable, which is what the definitions anchored on it belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Home {
    /// Later bindings have greater numbers.
    pub serial: u32,
    /// How many blocks were open.
    pub depth: usize,
}

impl Home {
    pub const TOP: Home = Home { serial: 0, depth: 1 };
}

/// What a definition has become for one binding of its anchor.
#[derive(Clone, Copy)]
pub enum Instance {
    Proc(ProcId),
    Slot(Reg),
}

struct Level<'a> {
    entry: Entry,
    /// For the body of a space of one axis, that axis.
    axis: Option<Axis>,
    /// Expressions that are certain to be evaluated in this block, each with the last binding made before it.
    expected: Vec<(u32, &'a Expr)>,
    constants: FxHashMap<(Home, DefId), Leaves>,
}

pub struct Scopes<'a> {
    levels: Vec<Level<'a>>,
    /// For each variable, its bindings in force. There are several while a helper is expanded within itself.
    bindings: Vec<Vec<(Home, Leaves)>>,
    /// The variables in force, in the order of binding.
    bound: Vec<Var>,
    serial: u32,
    pub instances: FxHashMap<(Home, DefId), Instance>,
    /// For a costly constant, the way to each block that evaluates it.
    pub evaluations: FxHashMap<(Home, DefId), Vec<Vec<Entry>>>,
}

impl<'a> Scopes<'a> {
    pub fn new(program: &core::Program) -> Self {
        Scopes {
            levels: Vec::new(),
            bindings: vec![Vec::new(); program.vars.len()],
            bound: Vec::new(),
            serial: 0,
            instances: FxHashMap::default(),
            evaluations: FxHashMap::default(),
        }
    }

    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    pub fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    /// Binds a variable until the end of the enclosing [`Translator::scoped`] or block.
    pub fn bind(&mut self, var: Var, value: Leaves) {
        let home = Home { serial: self.next_serial(), depth: self.depth() };
        self.bindings[var.0 as usize].push((home, value));
        self.bound.push(var);
    }

    pub fn value(&self, var: Var) -> &Leaves {
        &self.bindings[var.0 as usize].last().expect("core binds a variable before its uses").1
    }

    /// The binding in force of a variable or anchor, if it has one.
    pub fn home(&self, anchor: Option<Var>) -> Option<Home> {
        anchor.map_or(Some(Home::TOP), |var| self.bindings[var.0 as usize].last().map(|(home, _)| *home))
    }

    /// Notes that the open block will evaluate this expression.
    pub fn expect(&mut self, expr: &'a Expr) {
        let serial = self.serial;
        self.levels.last_mut().expect("a block is open").expected.push((serial, expr));
    }

    /// The expressions that the block at this depth will evaluate within the scope of a binding.
    pub fn expected(&self, depth: usize, home: Home) -> impl Iterator<Item = &'a Expr> {
        let expected = self.levels[depth - 1].expected.iter();
        expected.filter(move |(serial, _)| *serial >= home.serial).map(|&(_, expr)| expr)
    }

    /// The entries of the open blocks inside the one at `outer`, down to the one at `inner`.
    pub fn path(&self, outer: usize, inner: usize) -> impl Iterator<Item = Entry> {
        self.levels[outer..inner].iter().map(|level| level.entry)
    }

    /// The depth of the innermost open block that runs at most once for each run of the block at `depth`.
    pub fn last_unrepeated(&self, depth: usize) -> usize {
        depth + self.path(depth, self.depth()).take_while(|entry| !entry.repeats()).count()
    }

    /// Notes that the open block runs for every index of an axis.
    pub fn cover(&mut self, axis: Axis) {
        self.levels.last_mut().expect("a block is open").axis = Some(axis);
    }

    /// The axis of this index and the depth of the block around its space, if the open block runs for all of it.
    pub fn space_of(&self, index: Reg) -> Option<(usize, Axis)> {
        let depth = self.levels.iter().rposition(|level| level.entry != Entry::Once)?;
        Some((depth, self.levels[depth].axis.filter(|axis| axis.index == index)?))
    }

    /// Whether the open block may run more than once.
    pub fn is_repeated(&self) -> bool {
        self.last_unrepeated(1) < self.depth()
    }

    /// Whether the open block runs on many processors at once.
    pub fn in_space(&self) -> bool {
        self.levels.iter().any(|level| matches!(level.entry, Entry::Processor | Entry::Proc { many: true }))
    }

    pub fn constant(&self, home: Home, def: DefId) -> Option<&Leaves> {
        self.levels[home.depth - 1..].iter().find_map(|level| level.constants.get(&(home, def)))
    }

    pub fn remember(&mut self, home: Home, def: DefId, value: Leaves) {
        self.levels.last_mut().expect("a block is open").constants.insert((home, def), value);
    }
}

impl<'a> Translator<'a> {
    /// Ends the bindings and expectations that `build` makes.
    pub(crate) fn scoped<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let (depth, bound) = (self.scopes.depth(), self.scopes.bound.len());
        let expected = self.scopes.levels[depth - 1].expected.len();
        let result = build(self);
        self.scopes.levels[depth - 1].expected.truncate(expected);
        for var in self.scopes.bound.split_off(bound) {
            self.scopes.bindings[var.0 as usize].pop();
        }
        result
    }

    pub(crate) fn block(&mut self, entry: Entry, build: impl FnOnce(&mut Self) -> Leaves) -> Block {
        match entry {
            Entry::Lazy | Entry::Proc { .. } => self.builder.begin_proc(),
            _ => self.builder.begin(),
        }
        self.scopes.levels.push(Level { entry, axis: None, expected: Vec::new(), constants: FxHashMap::default() });
        let span = self.builder.span;
        let results = self.scoped(build);
        self.builder.span = span;
        self.scopes.levels.pop();
        self.builder.end(results)
    }

    /// Adds steps to the open block at an outer depth, ahead of all that is under construction inside it.
    pub(crate) fn at_depth<T>(&mut self, depth: usize, build: impl FnOnce(&mut Self) -> T) -> T {
        let (blocks, levels) = (self.builder.suspend(depth), self.scopes.levels.split_off(depth));
        let result = self.scoped(build);
        self.builder.resume(blocks);
        self.scopes.levels.extend(levels);
        result
    }

    pub(crate) fn branch(&mut self, condition: Atom, mut arm: impl FnMut(&mut Self, bool) -> Leaves) -> Leaves {
        if let Some(holds) = condition.bool() {
            return self.scoped(|this| arm(this, holds));
        }
        let serial = self.scopes.next_serial();
        let [then, otherwise] = [true, false].map(|side| self.block(Entry::Arm(serial, side), |this| arm(this, side)));
        self.builder.branch(condition, then, otherwise)
    }

    /// Binds variables to new registers, and gives those.
    pub(crate) fn bind_parameters(&mut self, vars: &[Var]) -> Vec<Reg> {
        let mut all = Vec::new();
        for &var in vars {
            let regs = self.builder.value_regs(self.core[var].ty.leaves());
            regs.iter().for_each(|&reg| self.builder.program[reg].name.clone_from(&self.core[var].name));
            self.scopes.bind(var, regs.iter().map(|&reg| reg.into()).collect());
            all.extend(regs);
        }
        all
    }

    pub(crate) fn shown(&self, var: Var) -> Shown {
        Shown { ty: self.core[var].ty.clone(), leaves: self.scopes.value(var).clone() }
    }

    /// In a traced program, a failure in what `build` adds is reported with this place.
    pub(crate) fn traced(
        &mut self,
        describe: impl FnOnce(&Self) -> Option<(Place, Vec<Shown>)>,
        build: impl FnOnce(&mut Self) -> Leaves,
    ) -> Leaves {
        let Some((place, values)) = self.options.traced.then(|| describe(self)).flatten() else {
            return self.scoped(build);
        };
        let body = self.block(Entry::Once, build);
        if body.steps.is_empty() {
            return body.results;
        }
        let kinds: Vec<_> = body.results.iter().map(|&atom| self.builder.program.kind(atom)).collect();
        self.builder.emit(Op::Trace { place, values, body }, kinds).into_iter().map(Atom::Reg).collect()
    }

    /// A failure in what `build` adds replays the system on demand.
    pub(crate) fn guessing(&mut self, system: core::SystemId, build: impl FnOnce(&mut Self) -> Leaves) -> Leaves {
        let (port, body) = (self.builder.port(), self.block(Entry::Once, build));
        let kinds: Vec<_> = body.results.iter().map(|&atom| self.builder.program.kind(atom)).collect();
        let op = Op::Collect { port, collector: Collector::Sweep(system), body };
        self.builder.emit(op, kinds).into_iter().map(Atom::Reg).collect()
    }

    /// The results of a lazy slot in the frame of an equation's anchor, in which `solve` finds all its elements at once.
    pub(crate) fn solution(
        &mut self,
        id: DefId,
        system: core::SystemId,
        solve: impl FnOnce(&mut Self) -> Leaves,
    ) -> Vec<Reg> {
        let home = self.home_of(id);
        let slot = match self.scopes.instances.get(&(home, id)) {
            Some(&Instance::Slot(slot)) => slot,
            _ => self.open_lazy(self.core[id].name.clone(), home.depth, |this| this.guessing(system, solve)),
        };
        self.scopes.instances.insert((home, id), Instance::Slot(slot));
        self.builder.force(slot)
    }

    /// The innermost binding in force that an expression reads, ignoring the variables `own`. `None` if it is not
    /// known, or if the expression may read an element that is being computed.
    pub(crate) fn innermost_read(&self, expr: &Expr, own: &[Var]) -> Option<Home> {
        let mut home = match expr.kind {
            ExprKind::Var(var) if !own.contains(&var) => self.scopes.home(Some(var)).or(Some(Home::TOP)),
            ExprKind::Call(def, _) if self.summary.is_recursive(def) => None,
            ExprKind::Call(def, _) => self.scopes.home(self.core[def].anchor),
            _ => Some(Home::TOP),
        };
        expr.for_each_child(|child| home = home.and_then(|home| Some(home.max(self.innermost_read(child, own)?))));
        home
    }
}
