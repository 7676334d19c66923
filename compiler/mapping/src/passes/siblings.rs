//! Two calls of a recursive module that do not need each other become a space of two processors, if their tuples are
//! long enough. This is what spreads divide and conquer over threads.
//!
//! ```text
//! x = call sort(a)          x, y = if ||a|| + ||b|| is large { map k < 2 { call sort(select k, a, b) } }
//! y = call sort(b)    ->           else { call sort(a); call sort(b) }
//! ```

use crystal_machine::{Atom, Block, Builder, Op, ProcId, Program, Reg, Step};
use crystal_value::Type;
use rustc_hash::FxHashSet;

use crate::Target;
use crate::analysis::calls::calls_itself;
use crate::rewrite::arithmetic::Arithmetic;

/// An element of a tuple that a recursion divides costs at least this many simple operations in all.
const WORK_PER_ELEMENT: u64 = 16;

pub fn pair_calls(program: Program, target: Target) -> Program {
    let procs = program.reachable();
    let is_tuple = |&param: &Reg| program.ty(param.into()).element().is_some();
    let divides = |&proc: &ProcId| program[proc].params.iter().any(is_tuple) && calls_itself(&program, proc);
    let modules: FxHashSet<_> = procs.iter().copied().filter(divides).collect();
    let mut builder = Builder::new(program);
    for &proc in procs.iter().filter(|proc| target.threads > 1 && modules.contains(proc)) {
        let mut body = std::mem::take(&mut builder.program[proc].body);
        pair(&mut builder, &mut body, &modules, (target.grain / WORK_PER_ELEMENT).min(1 << 56) as i64);
        builder.program[proc].body = body;
    }
    builder.program
}

fn pair(builder: &mut Builder, block: &mut Block, modules: &FxHashSet<ProcId>, least_length: i64) {
    let callee = |step: &Step| if let Op::Call { proc, .. } = step.op { modules.get(&proc).copied() } else { None };
    // A call that nothing has needed yet, and so can wait for a sibling.
    let mut waiting: Option<Step> = None;
    for mut step in std::mem::take(&mut block.steps) {
        step.op.blocks_mut().into_iter().for_each(|inner| pair(builder, inner, modules, least_length));
        let reads = |first: &mut Step| {
            builder.program.free_regs_of(std::slice::from_ref(&step)).iter().any(|reg| first.results.contains(reg))
        };
        block.steps.extend(waiting.take_if(reads));
        match waiting.take_if(|first| callee(first) == callee(&step)) {
            Some(first) => block.steps.extend(side_by_side(builder, [first, step], least_length)),
            None if callee(&step).is_some() => block.steps.extend(waiting.replace(step)),
            None => block.steps.push(step),
        }
    }
    block.steps.extend(waiting);
}

fn side_by_side(builder: &mut Builder, calls: [Step; 2], least_length: i64) -> Vec<Step> {
    let [Op::Call { proc, args: first }, Op::Call { args: second, .. }] = [&calls[0].op, &calls[1].op] else {
        unreachable!("only calls are paired")
    };
    let ty = Type::record(calls[0].results.iter().map(|&result| builder.program.ty(result.into())));
    builder.span = calls[0].span;
    builder.begin();
    let mut length = 0.into();
    for tuple in first.iter().zip(second).filter(|(a, b)| a != b).flat_map(|(a, b)| [a, b]).filter_map(|arg| arg.reg())
    {
        if builder.program.ty(tuple.into()).element().is_some() {
            let size = builder.size(tuple);
            length = builder.add(length, size);
        }
    }
    let condition = builder.less(least_length, length);
    let then = builder.block(|builder| {
        let axis = builder.axis_below(2.into());
        let body = builder.block(|builder| {
            let is_first = builder.less(axis.index, 1);
            let args = first.iter().zip(second).map(|(&a, &b)| builder.select(is_first, a, b)).collect();
            builder.value(Op::Call { proc: *proc, args }, &ty)
        });
        let both = builder.leaf(Op::Map { space: vec![axis], body }, Type::tuple(ty.clone()));
        [0, 1].into_iter().flat_map(|nth| builder.fetch(both, Atom::from(nth))).collect()
    });
    let otherwise =
        builder.block(|builder| calls.iter().flat_map(|call| builder.value(call.op.clone(), &ty)).collect());
    let results = calls.iter().flat_map(|call| &call.results).copied().collect();
    builder.push(results, Op::If { condition, then, otherwise });
    builder.end(Vec::new()).steps
}
