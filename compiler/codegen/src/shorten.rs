//! Gives a systolic array 16-bit cells, and so twice the lanes, if each differs by little from those that it reads.
//!
//! That they fit is a guess, which each `Put` checks. If no step goes downwards, the cells are taken to be positive,
//! and all that is computed from them is held less a *bias*, so that none of the 16 bits is wasted:
//!
//! ```text
//! put max(0, get + 1); send it      =>      put max(-bias, get + 1); send it + bias
//! ```

use std::borrow::Cow;

use crystal_core::Prim;
use crystal_machine::{Atom, Block, Interval, Kind, Op, Program, Reg, Step, TableId, Wavefront};
use crystal_source::Span;
use crystal_value::Type;
use rustc_hash::FxHashMap;

/// How far a value may be from the cells that it comes from.
const DRIFT: i64 = 1024;

/// Cells lie in `-LIMIT <= v < LIMIT`, so that nothing computed from them overflows a lane.
pub const LIMIT: i64 = (1 << 15) - DRIFT;

/// The bias of each table whose diagonals are short.
pub type Biases = FxHashMap<TableId, i64>;

pub fn shorten(program: &Program) -> (Cow<'_, Program>, Biases) {
    let (mut result, mut biases) = (Cow::Borrowed(program), Biases::default());
    for proc in program.reachable() {
        let mut found = FxHashMap::default();
        program[proc].body.walk(&mut |step| {
            if let Op::Wavefront(wavefront) = &step.op {
                found.extend(Drifts::find(program, wavefront).map(|drifts| (wavefront.rows.index, drifts)));
            }
        });
        if found.is_empty() {
            continue;
        }
        let mut body = program[proc].body.clone();
        body.walk_mut(&mut |step| {
            if let Op::Wavefront(wavefront) = &mut step.op
                && let Some(drifts) = found.get(&wavefront.rows.index)
            {
                let bias = if drifts.descends { 0 } else { LIMIT };
                biases.extend(drifts.tables.iter().map(|&(_, table)| (table, bias)));
                if bias != 0 {
                    drifts.rebase(result.to_mut(), &mut wavefront.body, &[]);
                }
            }
        });
        result.to_mut()[proc].body = body;
    }
    (result, biases)
}

struct Drifts {
    tables: Vec<(Reg, TableId)>,
    /// For each register that comes from cells, how far from them it may be.
    drifts: FxHashMap<Reg, i64>,
    descends: bool,
}

impl Drifts {
    fn find(program: &Program, Wavefront { body, systolic, .. }: &Wavefront) -> Option<Drifts> {
        let table = |&reg: &Reg| {
            let Kind::Table(id) = program[reg].kind else { return None };
            (program[id].narrow.is_some() && program[id].leaves.iter().all(|leaf| *leaf == Type::Int))
                .then_some((reg, id))
        };
        let tables = systolic.as_ref()?.tables.iter().map(table).collect::<Option<_>>()?;
        let mut found = Drifts { tables, drifts: FxHashMap::default(), descends: false };
        found.block(program, body, true).map(|()| found)
    }

    fn of(&self, atom: Atom) -> Option<i64> {
        self.drifts.get(&atom.reg()?).copied()
    }

    fn block(&mut self, program: &Program, block: &Block, is_outermost: bool) -> Option<()> {
        for step in &block.steps {
            let greatest = |this: &Self, atoms: &[Atom]| atoms.iter().filter_map(|&atom| this.of(atom)).max();
            let drifts = match &step.op {
                Op::Get { table, .. } if self.tables.iter().any(|own| own.0 == *table) => {
                    vec![Some(0); step.results.len()]
                }
                Op::Compute { prim: prim @ (Prim::Add | Prim::Subtract), args, .. }
                    if greatest(self, args).is_some() =>
                {
                    let (cell, term) = if *prim == Prim::Add && self.of(args[0]).is_none() {
                        (args[1], args[0])
                    } else {
                        (args[0], args[1])
                    };
                    let Interval { low, high } =
                        term.int().map(Interval::point).or(term.reg().map(|reg| program[reg].range))?;
                    self.descends |= if *prim == Prim::Add { low < 0 } else { high > 0 };
                    let drift = self.of(cell)?.saturating_add(low.saturating_abs().max(high.saturating_abs()));
                    vec![Some(Some(drift).filter(|&drift| drift <= DRIFT && self.of(term).is_none())?)]
                }
                Op::Compute { prim: Prim::Min | Prim::Max, args, .. } => vec![greatest(self, args)],
                Op::Select(_, then, otherwise) => vec![greatest(self, &[*then, *otherwise])],
                Op::If { then, otherwise, .. } => {
                    self.block(program, then, false).and(self.block(program, otherwise, false))?;
                    then.results.iter().zip(&otherwise.results).map(|(&a, &b)| greatest(self, &[a, b])).collect()
                }
                Op::Put { .. } if !is_outermost => return None,
                Op::Compute { prim: Prim::Compare(_), .. } | Op::Put { .. } | Op::Send { .. } => Vec::new(),
                op if op.blocks().is_empty() && op.uses().all(|reg| !self.drifts.contains_key(&reg)) => matches!(
                    op,
                    Op::Compute { .. }
                        | Op::Check { .. }
                        | Op::Fail(_)
                        | Op::Size(_)
                        | Op::Fetch { .. }
                        | Op::Force(_)
                        | Op::Literal(_)
                        | Op::Get { .. }
                )
                .then(Vec::new)?,
                _ => return None,
            };
            self.drifts.extend(step.results.iter().zip(drifts).filter_map(|(&reg, drift)| Some((reg, drift?))));
        }
        Some(())
    }

    /// Converts each int that meets one from cells, and each from cells that leaves. `results` take the block's own.
    fn rebase(&self, program: &mut Program, block: &mut Block, results: &[Reg]) {
        let mut span = Default::default();
        for mut step in std::mem::take(&mut block.steps) {
            span = step.span;
            let is_biased = step.results.iter().any(|reg| self.drifts.contains_key(reg));
            let mut convert =
                |atom: &mut Atom, to_biased| self.convert(program, &mut block.steps, span, atom, to_biased);
            match &mut step.op {
                Op::Compute { prim: Prim::Min | Prim::Max | Prim::Compare(_), args, .. }
                    if args.iter().any(|&arg| self.of(arg).is_some()) =>
                {
                    args.iter_mut().for_each(|arg| convert(arg, true));
                }
                Op::Select(_, then, otherwise) if is_biased => {
                    [then, otherwise].into_iter().for_each(|arm| convert(arm, true))
                }
                Op::Put { values, .. } => values.iter_mut().for_each(|value| convert(value, true)),
                Op::Send { values, .. } => values.iter_mut().for_each(|value| convert(value, false)),
                Op::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| self.rebase(program, arm, &step.results))
                }
                _ => {}
            }
            step.results
                .iter()
                .filter(|reg| self.drifts.contains_key(reg))
                .for_each(|&reg| program[reg].range = Interval::ANY);
            block.steps.push(step);
        }
        for (atom, reg) in block.results.iter_mut().zip(results) {
            self.convert(program, &mut block.steps, span, atom, self.drifts.contains_key(reg));
        }
    }

    fn convert(&self, program: &mut Program, steps: &mut Vec<Step>, span: Span, atom: &mut Atom, to_biased: bool) {
        if self.of(*atom).is_some() == to_biased {
            return;
        }
        let shift = if to_biased { -LIMIT } else { LIMIT };
        *atom = atom.int().and_then(|value| value.checked_add(shift)).map(Atom::from).unwrap_or_else(|| {
            let result = program.new_reg(Kind::Value(Type::Int), None);
            let op = Op::Compute { prim: Prim::Add, args: vec![*atom, shift.into()], checked: to_biased };
            steps.push(Step { results: vec![result], op, span });
            result.into()
        });
    }
}
