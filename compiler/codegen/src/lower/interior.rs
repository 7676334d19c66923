//! Splits an innermost loop into its *interior*, where every guard on the indices goes the usual way, and the border.
//!
//! ```text
//! for 0 <= j < n:                             row = A[i]; low = 1; high = min(n, ||row||)
//!   j = 0 -> 0,                          =>   for low <= j < high:  row[j] + row[j-1]
//!   else -> A[i][j] + A[i][(j-1) mod n]       for the other j:      the body as it was
//! ```
//!
//! A survey follows the usual path through the body, and narrows the interior at each guard, remainder and bounds
//! check that is linear in the position. While the interior is not empty some processor takes that path, so the steps
//! on it that do not vary are run there and then, once.

mod guards;
mod lines;
mod reductions;
mod spans;

use crystal_core::Prim;
use crystal_loops::Value;
use crystal_machine::{Atom, Block, Failure, Interval, Op, Reg, Step};
use crystal_value::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowerer;
use super::axes::{Line, Positions};
use crate::builder::Builder;
use crate::words::Row;

use reductions::runs_in_step;
pub use spans::{SPAN_TILE, has_span};

/// A larger body is not worth a second copy.
const MOST_STEPS: usize = 300;

/// An axis or a modulus this small has no interior to speak of.
const FEW: i64 = 16;

pub struct Interior {
    pub positions: Positions,
    /// Otherwise a processor outside the interior is undefined.
    pub has_border: bool,
    pub settled: Settlement,
}

pub type Settlement = FxHashMap<Reg, Settled>;

/// What a register holds throughout the interior.
#[derive(Clone)]
pub enum Settled {
    Fixed(Vec<Value>),
    Line(Line),
    /// For the index of a span: how many of its first and last positions are done, and where each processor's result
    /// for those lies.
    Begun {
        done: [Value; 2],
        row: Row,
        results: Value,
    },
}

/// How the processors of a loop depend on each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dependence {
    None,
    InOrder,
    /// They are a row of a wavefront's tile, at most [`SPAN_TILE`] wide. All before the tile is finished.
    InTile,
}

impl Settled {
    pub fn at(&self, code: &Builder, position: Value) -> Vec<Value> {
        match self {
            Settled::Fixed(words) => words.clone(),
            Settled::Line(line) => vec![line.at(code, position)],
            Settled::Begun { done, row, results } => {
                [&done[..], &row.load(code, row.item(*results, position))].concat()
            }
        }
    }
}

struct Survey<'l, 'a> {
    lowerer: &'l mut Lowerer<'a>,
    code: &'a Builder,
    interior: Interior,
    indices: Vec<(Reg, Line)>,
    varying: FxHashSet<Reg>,
    /// Registers that equal an earlier atom.
    aliases: FxHashMap<Reg, Atom>,
    may_split: bool,
    /// The first position of the whole loop.
    start: Value,
    body: &'a Block,
    dependence: Dependence,
    /// Whether a check has been passed that the survey knows nothing of, and that later loads may rely on.
    in_doubt: bool,
}

fn is_total(step: &Step) -> bool {
    matches!(step.op, Op::Compute { checked: false, .. } | Op::Select(..) | Op::Size(_) | Op::Literal(_))
}

pub fn is_local(step: &Step) -> bool {
    use Op::*;
    let computes = matches!(step.op, Compute { .. } | Select(..) | Check { .. } | Fail(_) | If { .. });
    computes
        || matches!(step.op, Size(_) | Fetch { .. } | Literal(_) | Force(_) | Get { .. } | Put { .. } | Send { .. })
}

pub fn size(block: &Block) -> usize {
    let mut steps = 0;
    block.walk(&mut |_| steps += 1);
    steps
}

impl<'a> Lowerer<'a> {
    /// `None` if the body is not fit for lanes.
    pub(super) fn interior(
        &mut self,
        positions: Positions,
        indices: &[(Reg, Line)],
        body: &'a Block,
        dependence: Dependence,
    ) -> Option<Interior> {
        self.survey(positions, indices, [], body, dependence)
    }

    /// The same, where some `others` vary too.
    pub(super) fn survey(
        &mut self,
        positions: Positions,
        indices: &[(Reg, Line)],
        others: impl IntoIterator<Item = Reg>,
        body: &'a Block,
        dependence: Dependence,
    ) -> Option<Interior> {
        let varying: FxHashSet<_> = indices.iter().map(|&(index, _)| index).chain(others).collect();
        let is_long = self.code.known(positions.1).is_none_or(|end| end > FEW);
        let fits = !body.any(|step| !is_local(step))
            || dependence == Dependence::InTile
            || dependence == Dependence::None
                && is_long
                && self.ports_of([body]).is_empty()
                && runs_in_step(body, &mut varying.clone(), false);
        if self.options.traced || self.scope.in_lanes || !fits || size(body) > MOST_STEPS {
            return None;
        }
        let mut survey = Survey {
            code: self.code,
            may_split: self.options.grain() == 1 || is_long,
            lowerer: self,
            interior: Interior { positions, has_border: false, settled: FxHashMap::default() },
            indices: indices.to_vec(),
            varying,
            aliases: FxHashMap::default(),
            start: positions.0,
            body,
            dependence,
            in_doubt: false,
        };
        survey.block(body);
        Some(survey.interior)
    }
}

/// The walk along the usual path.
impl<'a> Survey<'_, 'a> {
    fn block(&mut self, block: &'a Block) {
        self.steps(&block.steps);
    }

    fn steps(&mut self, steps: &'a [Step]) {
        for step in steps {
            let is_hoisted = step.results.first().is_some_and(|reg| self.interior.settled.contains_key(reg));
            if !is_hoisted {
                self.varying.extend(&step.results);
                self.step(step);
            }
        }
    }

    fn step(&mut self, step: &'a Step) {
        match &step.op {
            Op::If { condition, then, otherwise } => {
                if let Some(holds) = self.usual_branch(*condition, then, otherwise) {
                    let taken = if holds { then } else { otherwise };
                    self.block(taken);
                    return step.results.iter().zip(&taken.results).for_each(|(&reg, &atom)| self.equate(reg, atom));
                } else if !self.is_invariant(step) {
                    return [then, otherwise].into_iter().for_each(|arm| self.aside(arm));
                }
            }
            Op::Select(condition, then, otherwise) => {
                if let Some(holds) = self.truth(*condition) {
                    return self.equate(step.results[0], if holds { *then } else { *otherwise });
                }
            }
            Op::Check { condition, failure } => {
                if self.is_fixed(*condition) {
                    self.hoist(step);
                    self.fix_truth(*condition, true);
                } else {
                    self.in_doubt |= !(matches!(failure, Failure::Undefined(..)) && self.assume(*condition, true));
                }
                return;
            }
            Op::Collect { .. } if self.dependence == Dependence::InTile => return self.begin_span(step),
            Op::Fetch { source, index, .. }
                if self.in_doubt && self.is_fixed((*source).into()) && self.is_fixed(*index) =>
            {
                let (code, size, index) = (self.code, self.lowerer.words(*source)[1], self.word(*index));
                self.require(code.and(code.le(0, index), code.lt(index, size)));
                return self.hoist(step);
            }
            Op::Collect { body, .. } => self.block(body),
            Op::Forall { axis, body } if self.is_fixed(axis.low.value) && self.is_fixed(axis.high.value) => {
                return self.check_ahead(axis, body);
            }
            Op::Compute { .. } if self.settle(step) => return,
            _ => {}
        }
        if self.is_invariant(step) {
            self.hoist(step);
        }
    }

    /// Surveys a branch that only some processors take. Its checks stay, and only its total steps are hoisted.
    fn aside(&mut self, block: &'a Block) {
        block.walk(&mut |step| {
            if step.results.first().is_some_and(|reg| self.interior.settled.contains_key(reg)) {
                return;
            }
            self.varying.extend(step.results.iter().chain(step.op.bound()));
            if !self.settle(step) && is_total(step) && self.is_invariant(step) {
                self.hoist(step);
            }
        });
    }

    fn is_invariant(&self, step: &Step) -> bool {
        let mut movable = true;
        step.walk(&mut |step| {
            movable &= match step.op {
                Op::Put { .. } | Op::Send { .. } | Op::Fail(_) => false,
                Op::Get { .. } => self.dependence == Dependence::None && !self.in_doubt,
                Op::Fetch { .. } => !self.in_doubt,
                _ => true,
            };
        });
        movable && !self.lowerer.visible(step).iter().any(|reg| self.varying.contains(reg))
    }

    /// Runs a step before the loop: if it can fail or fault, only when the interior is not empty.
    fn hoist(&mut self, step: &'a Step) {
        let code = self.code;
        let (low, high) = self.interior.positions;
        let is_reached = if is_total(step) { code.value(true) } else { code.lt(low, high) };
        let run = code.block(|| {
            self.lowerer.step(step);
            self.lowerer.all_words(&step.results)
        });
        let skip = code.block(|| code.types(&run.results).into_iter().map(|ty| code.constant(ty, 0)).collect());
        self.lowerer.bind(&step.results, &code.branch(is_reached, run, skip));
        for &reg in &step.results {
            let words = self.lowerer.words(reg);
            self.fix(reg, words);
        }
    }
}

/// What is known of registers.
impl<'a> Survey<'_, 'a> {
    fn is_fixed(&self, atom: Atom) -> bool {
        atom.reg().is_none_or(|reg| !self.varying.contains(&reg))
    }

    fn word(&mut self, atom: Atom) -> Value {
        self.lowerer.word(atom)
    }

    fn truth(&mut self, atom: Atom) -> Option<bool> {
        let atom = self.resolve(atom);
        let word = (self.is_fixed(atom) && self.lowerer.program.ty(atom) == Type::Bool).then(|| self.word(atom))?;
        self.code.known(word).map(|bit| bit != 0)
    }

    fn fix(&mut self, reg: Reg, words: Vec<Value>) {
        self.varying.remove(&reg);
        self.lowerer.bind(&[reg], &words);
        self.interior.settled.insert(reg, Settled::Fixed(words));
    }

    /// What is defined outside the loop stays as it is, since the border sees it too.
    fn fix_truth(&mut self, condition: Atom, truth: bool) {
        for reg in [condition, self.resolve(condition)].into_iter().filter_map(Atom::reg) {
            if self.varying.contains(&reg) || self.interior.settled.contains_key(&reg) {
                self.fix(reg, vec![self.code.value(truth)]);
            }
        }
    }

    fn equate(&mut self, reg: Reg, atom: Atom) {
        let atom = self.resolve(atom);
        if self.is_fixed(atom) {
            let words = self.lowerer.words(atom);
            return self.fix(reg, words);
        }
        self.aliases.insert(reg, atom);
        if let Some(Settled::Line(line)) = atom.reg().and_then(|reg| self.interior.settled.get(&reg)) {
            self.interior.settled.insert(reg, Settled::Line(*line));
        }
    }

    fn resolve(&self, atom: Atom) -> Atom {
        atom.reg().and_then(|reg| self.aliases.get(&reg).copied()).unwrap_or(atom)
    }

    /// How the loop computes an atom.
    fn computation(&self, atom: Atom) -> Option<(Prim, &'a [Atom])> {
        let reg = self
            .resolve(atom)
            .reg()
            .filter(|reg| self.varying.contains(reg) || self.interior.settled.contains_key(reg))?;
        let Op::Compute { prim, args, .. } = &self.lowerer.facts.definitions.get(&reg)?.op else { return None };
        Some((*prim, args))
    }

    /// Whether it takes many values in turn, so that it seldom equals any one.
    fn is_outer_index(&self, atom: Atom) -> bool {
        let Interval { low, high } = self.lowerer.range(atom);
        atom.reg().is_some_and(|reg| self.lowerer.facts.indices.contains(&reg))
            && (high.saturating_sub(low) > FEW || self.lowerer.options.grain() == 1)
    }
}
