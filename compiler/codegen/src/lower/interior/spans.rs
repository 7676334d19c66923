//! A *span* is a reduction in a wavefront's cell that runs along its row and its column, as in an interval recurrence:
//!
//! ```text
//! N(i, j) = \max [N(i, k) + N(k, j) | i < k < j]
//! ```
//!
//! The terms whose `k` lies before the tile read only finished cells. For a whole row of the tile they are a
//! contraction, with lanes across the columns. Each cell then goes on from its result with the few terms that are left.

use crystal_loops::{Order, Value};
use crystal_machine::{Atom, Axis, Block, Collector, Grouping, Merge, Op, Reg, Step};

use super::{Dependence, Settled, Survey, is_local};
use crate::lower::axes::Extent;

/// Four 256-bit vectors of 32-bit cells. The terms that are left for each cell are half as many on average.
pub const SPAN_TILE: usize = 32;

/// The steps before the loop, its axis and its body.
fn as_span(step: &Step) -> Option<(&[Step], &Axis, &Block)> {
    let Op::Collect { collector, body, port } = &step.op else { return None };
    let Collector::Merge { merge: Merge::Leafwise(_), grouping: Grouping::Free } = collector else { return None };
    let (Step { op: Op::Forall { axis, body: term }, .. }, leading) = body.steps.split_last()? else { return None };
    let is_foreign = |step: &Step| !is_local(step) || matches!(step.op, Op::Send { port: to, .. } if to != *port);
    (leading.iter().all(is_local) && !term.any(is_foreign)).then_some((leading, axis, term))
}

/// Whether a wavefront's body is local code and spans.
pub fn has_span(body: &Block) -> bool {
    fn fits(block: &Block) -> bool {
        block
            .steps
            .iter()
            .all(|step| as_span(step).is_some() || is_local(step) && step.op.blocks().into_iter().all(fits))
    }
    fits(body) && body.any(|step| as_span(step).is_some())
}

impl<'a> Survey<'_, 'a> {
    pub(super) fn begin_span(&mut self, step: &'a Step) {
        let Some((leading, axis, term)) = as_span(step) else { return };
        self.steps(leading);
        let (code, (column, columns)) = (self.code, self.indices[0]);
        // The terms are taken from the end that the columns move away from.
        let (near, far) = if columns.down { (axis.high, axis.low) } else { (axis.low, axis.high) };
        let mut moving = self.lowerer.program.free_regs(term);
        moving.retain(|reg| self.varying.contains(reg));
        let is_regular = self.is_fixed(near.value) && moving.iter().all(|&reg| self.is_linear(reg.into()));
        let reaches_far = self.is_fixed(far.value) || self.is_linear(far.value);
        let Some(offsets) =
            self.offsets(term, axis.index, column, &moving).filter(|_| is_regular && reaches_far && !self.in_doubt)
        else {
            return;
        };

        let lines: Vec<_> = moving.iter().map(|&reg| (reg, self.line(reg.into()))).collect();
        let columns = self.line(column.into());
        for end in [near.value, far.value] {
            if self.is_fixed(end) {
                let word = self.word(end);
                self.require_term(end, word);
            }
        }
        let far_line = (!self.is_fixed(far.value)).then(|| self.line(far.value));
        let ((low, high), step_size) = (self.interior.positions, if columns.down { -1 } else { 1 });
        let first = code.add(self.word(near.value), i64::from(near.strict) * step_size);
        // How many terms come before one that has this index.
        let until = |index: Value| code.mul(code.sub(index, first), step_size);
        let far_ends = match far_line {
            Some(line) => vec![line.at(code, low), line.at(code, code.sub(high, 1))],
            None => vec![self.word(far.value)],
        };
        let in_range = far_ends.into_iter().map(|end| code.add(until(end), i64::from(!far.strict)));
        let finished = offsets.into_iter().map(|offset| until(code.sub(columns.at(code, self.start), offset)));
        let count = in_range.chain(finished).reduce(|a, b| code.min(a, b)).expect("a span has a far end");
        let terms = Extent { first, count: code.max(count, 0), down: columns.down };

        let Op::Collect { port, collector, .. } = &step.op else { return };
        let lowerer = &mut *self.lowerer;
        let row = lowerer.row(&step.results[1..]);
        let room = lowerer.scratch(SPAN_TILE * row.size);
        let results = code.sub(room, code.mul(self.start, row.size));
        lowerer.scope.in_lanes = true;
        // The loop passes learn from this how many trips there can be.
        code.each((0, code.min(code.sub(high, low), SPAN_TILE)), Order::Independent, |trip| {
            let position = code.add(low, trip);
            lines.iter().for_each(|&(reg, line)| lowerer.bind(&[reg], &[line.at(code, position)]));
            let sink = lowerer.empty_sink(collector, row.clone(), Vec::new(), false);
            lowerer.scope.sinks.insert(*port, sink);
            lowerer.along(axis, &terms, (code.value(0), terms.count), term, Dependence::InOrder);
            row.store(code, row.item(results, position), &lowerer.port_state(&[*port]));
            lowerer.scope.sinks.remove(port);
        });
        lowerer.scope.in_lanes = false;
        let done = if axis.down == columns.down { [terms.count, code.value(0)] } else { [code.value(0), terms.count] };
        self.interior.settled.insert(axis.index, Settled::Begun { done, row, results });
    }

    /// If each read of the wavefront's table is in the cell's own column, and so in an earlier row, or else in a column
    /// at a constant offset from the span's index: those offsets.
    fn offsets(&self, term: &Block, index: Reg, column: Reg, moving: &[Reg]) -> Option<Vec<i64>> {
        let (mut own, mut offsets) = (Vec::new(), Some(Vec::new()));
        self.body.walk(&mut |step| {
            if let Op::Put { table, index, .. } = &step.op {
                own.push((*table, index.last().copied()));
            }
        });
        let [(own, Some(last))] = own[..] else { return None };
        let mut varying = moving.to_vec();
        term.walk(&mut |step| {
            let varies = |atom: &Atom| atom.reg().is_some_and(|reg| varying.contains(&reg));
            if let Op::Get { table, index: cell, .. } = &step.op
                && *table == own
            {
                match cell.split_last().filter(|(_, rest)| !rest.iter().any(varies)) {
                    Some((&at, _)) if at == last => {}
                    place => match (
                        place.and_then(|(&at, _)| self.lowerer.facts.as_offset(at)).filter(|sum| sum.0 == index),
                        &mut offsets,
                    ) {
                        (Some((_, offset)), Some(offsets)) => offsets.push(offset),
                        _ => offsets = None,
                    },
                }
            }
            if !step.op.blocks().is_empty() || step.op.uses().any(|reg| varying.contains(&reg)) {
                varying.extend(&step.results);
            }
        });
        offsets.filter(|offsets| last == column.into() && !offsets.is_empty())
    }
}
