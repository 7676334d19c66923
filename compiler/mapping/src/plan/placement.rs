//! Where a sweep runs: just before its first read if that is sure to come, and otherwise in a lazy slot.

use crystal_machine::{Op, Program};

use crate::analysis::reads::{Position, Read, Visible};
use crate::analysis::terms::Terms;

/// The step before which the sweep can run, if it needs no slot.
pub fn inline(program: &Program, terms: &mut Terms, open: &Position, reads: &[Read]) -> Option<Position> {
    if reads.iter().any(|read| read.position.proc != open.proc) {
        return None;
    }
    let (first, mut depth) = (&reads.first()?.position, open.path.len());
    let steps = first.steps(program);
    let shared = |depth: usize| reads.iter().all(|read| read.position.path.get(depth) == first.path.get(depth));
    while matches!(steps[depth].op, Op::If { .. } | Op::Trace { .. }) && shared(depth) {
        depth += 1;
    }
    reads.iter().any(|read| certain_from(program, terms, read, depth) == depth).then(|| first.outer(depth))
}

/// The least depth, `from` or more, whose step around a read is all but sure to reach it. A guard that differs from
/// one turn of a loop to the next is taken to hold on some turn.
pub fn certain_from(program: &Program, terms: &mut Terms, read: &Read, from: usize) -> usize {
    let mut certain = from;
    for (depth, step) in read.position.steps(program).into_iter().enumerate().skip(from) {
        let Op::If { condition, .. } = step.op else { continue };
        let condition = terms.of(condition);
        let outermost = read.loops.iter().find(|around| (certain..depth).contains(&around.depth));
        let before = outermost.map(|around| Visible::at(program, terms, &read.position.outer(around.depth)));
        if before.is_none_or(|before| before.has_term(terms, condition)) {
            certain = depth + 1;
        }
    }
    certain
}
