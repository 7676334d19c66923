//! Removes what no effect and no result needs: instructions, results of branches, and the state of loops.
//!
//! A failure counts as an effect, and so does a `While`, which may never end.

use crate::ir::*;

pub fn prune(function: &mut Function) {
    let mut liveness = Liveness { live: vec![false; function.types.len()], again: true };
    function.body.results.iter().for_each(|&result| liveness.mark(result));
    while std::mem::take(&mut liveness.again) {
        liveness.scan(&function.body);
    }
    liveness.sweep(&mut function.body);
}

struct Liveness {
    live: Vec<bool>,
    /// Some state proved live only after the scan had passed what feeds it.
    again: bool,
}

impl Liveness {
    fn is_live(&self, value: Value) -> bool {
        self.live[value.0 as usize]
    }

    fn mark(&mut self, value: Value) {
        self.live[value.0 as usize] = true;
    }

    /// Marks each source whose target is live.
    fn flow(&mut self, targets: &[Value], sources: &[Value]) {
        for (&target, &source) in targets.iter().zip(sources) {
            if self.is_live(target) {
                self.mark(source);
            }
        }
    }

    /// Marks what a block needs, from its end backwards, and tells whether any of it stays.
    fn scan(&mut self, block: &Block) -> bool {
        block.insts.iter().rev().fold(false, |stays, inst| self.scan_inst(inst) | stays)
    }

    fn scan_inst(&mut self, inst: &Inst) -> bool {
        let mut stays = has_effect(&inst.op) || inst.results.iter().any(|&result| self.is_live(result));
        match &inst.op {
            Op::For(each) => {
                stays |= self.scan_loop(&inst.results, &each.state, &each.initial, &each.body, &each.body.results);
                if stays {
                    self.mark(each.start);
                    self.mark(each.end);
                }
            }
            Op::While { state, initial, body } => {
                self.mark(body.results[0]);
                self.scan_loop(&inst.results, state, initial, body, &body.results[1..]);
            }
            op => {
                for block in op.blocks() {
                    self.flow(&inst.results, &block.results);
                    stays |= self.scan(block);
                }
                if stays {
                    op.operands(|value| self.mark(value));
                }
            }
        }
        stays
    }

    fn scan_loop(
        &mut self,
        results: &[Value],
        state: &[Value],
        initial: &[Value],
        body: &Block,
        next: &[Value],
    ) -> bool {
        self.flow(results, state);
        self.flow(state, next);
        let stays = self.scan(body);
        self.again |= state.iter().zip(next).any(|(&state, &next)| self.is_live(state) && !self.is_live(next));
        self.flow(state, initial);
        stays
    }

    /// Keeps the last of these values, one for each of `deciding`, where that one is live.
    fn keep(&self, values: &mut Vec<Value>, deciding: &[Value]) {
        let always = std::iter::repeat_n(true, values.len() - deciding.len());
        let mut kept = always.chain(deciding.iter().map(|&value| self.is_live(value)));
        values.retain(|_| kept.next() == Some(true));
    }

    fn sweep(&self, block: &mut Block) {
        block.insts.retain_mut(|Inst { results, op }| {
            op.blocks_mut().for_each(|block| self.sweep(block));
            let (deciding, lists) = match op {
                Op::If { then, otherwise, .. } => (results.clone(), vec![&mut then.results, &mut otherwise.results]),
                Op::Try { body, .. } => (results.clone(), vec![&mut body.results]),
                Op::For(each) => (each.state.clone(), vec![&mut each.state, &mut each.initial, &mut each.body.results]),
                Op::While { state, initial, body } => (state.clone(), vec![state, initial, &mut body.results]),
                _ => return has_effect(op) || results.iter().any(|&result| self.is_live(result)),
            };
            lists.into_iter().chain([&mut *results]).for_each(|list| self.keep(list, &deciding));
            has_effect(op) || !results.is_empty() || op.blocks().any(|block| !block.insts.is_empty())
        });
    }
}

/// Leaves the operation's blocks aside.
fn has_effect(op: &Op) -> bool {
    op.can_fail() || matches!(op, Op::While { .. }) || op.changes_memory() && !matches!(op, Op::LoadAcquire(_))
}
