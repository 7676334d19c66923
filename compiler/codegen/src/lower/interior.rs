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
//!
//! The body may hold reductions, if lanes had better go across the processors than along those. Their bounds checks
//! are then made beforehand, by a loop of their own.

mod lines;
mod spans;

use crystal_core::{Comparison, Prim};
use crystal_loops::{Order, Value};
use crystal_machine::{Atom, Axis, Block, Collector, Failure, Interval, Merge, Op, Reg, Step};
use crystal_value::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowerer;
use super::axes::{Line, Positions};
use crate::builder::Builder;
use crate::words::Row;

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

/// Whether a block is local code, and reductions in which neighbouring processors read the same rows in step.
fn runs_in_step(block: &Block, varying: &mut FxHashSet<Reg>, in_loop: bool) -> bool {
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
        let varying: FxHashSet<_> = indices.iter().map(|&(index, _)| index).collect();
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
            Op::Compute { prim, args, .. } => {
                if let Some(same) = self.simplify(*prim, args) {
                    return self.equate(step.results[0], same);
                }
            }
            _ => {}
        }
        if self.is_invariant(step) {
            self.hoist(step);
        }
    }

    /// Surveys a branch that only some processors take. Nothing there may be relied on, or run early unless it is total.
    fn aside(&mut self, block: &'a Block) {
        block.walk(&mut |step| {
            if step.results.first().is_some_and(|reg| self.interior.settled.contains_key(reg)) {
                return;
            }
            self.varying.extend(step.results.iter().chain(step.op.bound()));
            if let Op::Compute { prim, args, .. } = &step.op
                && let Some(same) = self.simplify(*prim, args)
            {
                self.equate(step.results[0], same);
            } else if is_total(step) && self.is_invariant(step) {
                self.hoist(step);
            }
        });
    }

    /// Surveys an inner loop twice: for what is the same on every trip, and then trip by trip, for its checks.
    fn check_ahead(&mut self, axis: &Axis, body: &'a Block) {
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

    /// A branch is the usual one if it is much the longer.
    fn usual_branch(&mut self, condition: Atom, then: &Block, otherwise: &Block) -> Option<bool> {
        let (then, otherwise) = (size(then), size(otherwise));
        if self.may_split && self.truth(condition).is_none() && then.max(otherwise) > 2 * then.min(otherwise) {
            let before = self.interior.positions;
            self.assume(condition, then > otherwise);
            self.interior.has_border |= self.interior.positions != before;
        }
        self.truth(condition)
    }

    /// An atom that a computation equals, perhaps in a narrower interior.
    fn simplify(&mut self, prim: Prim, args: &[Atom]) -> Option<Atom> {
        let &[a, b] = args else { return None };
        let same = match prim {
            Prim::And | Prim::Or => {
                let (known, other) = self.truth(a).map(|a| (a, b)).or_else(|| Some((self.truth(b)?, a)))?;
                return Some(if known == (prim == Prim::And) { other } else { known.into() });
            }
            _ if !self.may_split || self.lowerer.program.ty(a) != Type::Int => return None,
            Prim::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)) => {
                if self.is_fixed(a) && self.is_fixed(b) && (self.is_outer_index(a) || self.is_outer_index(b)) {
                    let (a, b) = (self.word(a), self.word(b));
                    self.require(self.code.ne(a, b));
                } else {
                    let (line, point) = self.line_and_point(a, b)?;
                    // A point at one end of all that the line can reach has only one side.
                    let (all, at) = (self.lowerer.range(if point == b { a } else { b }), self.lowerer.range(point));
                    let side = match () {
                        _ if at.high <= all.low => Comparison::Greater,
                        _ if at.low >= all.high => Comparison::Less,
                        _ => Comparison::NotEqual,
                    };
                    self.bound(line, side, point);
                }
                (comparison == Comparison::NotEqual).into()
            }
            Prim::Mod if self.is_fixed(b) && b.int().is_none_or(|modulus| modulus > FEW) => {
                let (line, modulus) = self.line_and_point(a, b)?;
                self.bound(line, Comparison::GreaterEqual, 0.into());
                self.bound(line, Comparison::Less, modulus);
                a
            }
            Prim::Min | Prim::Max => {
                let (line, limit) = self.line_and_point(a, b)?;
                self.bound(
                    line,
                    if prim == Prim::Min { Comparison::LessEqual } else { Comparison::GreaterEqual },
                    limit,
                );
                if limit == b { a } else { b }
            }
            _ => return None,
        };
        self.interior.has_border = true;
        Some(same)
    }

    /// Narrows the interior to where a condition has this value, as far as it can, and tells whether it could.
    fn assume(&mut self, condition: Atom, truth: bool) -> bool {
        if let Some(known) = self.truth(condition) {
            return known == truth;
        }
        let Some((prim, args)) = self.computation(condition) else { return false };
        let holds = match (prim, args) {
            (Prim::Not, &[operand]) => self.assume(operand, !truth),
            (Prim::And | Prim::Or, &[a, b]) if truth == (prim == Prim::And) => {
                self.assume(a, truth) & self.assume(b, truth)
            }
            (Prim::Compare(comparison), &[a, b]) if self.lowerer.program.ty(a) == Type::Int => {
                let comparison = if truth { comparison } else { negated(comparison) };
                if comparison == Comparison::Equal {
                    return false;
                } else if self.is_fixed(a) && self.is_fixed(b) && (self.is_outer_index(a) || self.is_outer_index(b)) {
                    let holds = self.word(condition);
                    self.require(if truth { holds } else { self.code.not(holds) });
                } else {
                    let Some((line, point)) = self.line_and_point(a, b) else { return false };
                    self.bound(line, if point == b { comparison } else { mirrored(comparison) }, point);
                }
                true
            }
            _ => false,
        };
        if holds {
            self.fix_truth(condition, truth);
        }
        holds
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

fn negated(comparison: Comparison) -> Comparison {
    use Comparison::*;
    match comparison {
        Equal => NotEqual,
        NotEqual => Equal,
        Less => GreaterEqual,
        LessEqual => Greater,
        Greater => LessEqual,
        GreaterEqual => Less,
    }
}

/// The same relation with its operands exchanged.
fn mirrored(comparison: Comparison) -> Comparison {
    use Comparison::*;
    match comparison {
        Less => Greater,
        LessEqual => GreaterEqual,
        Greater => Less,
        GreaterEqual => LessEqual,
        Equal | NotEqual => comparison,
    }
}
