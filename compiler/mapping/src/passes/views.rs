//! A result that merely copies rows of a finished table becomes views of them.
//!
//! ```text
//! map i, j { get u[T, i, j] }    ->    map i { row of n from u[T, i, 0] }
//! ```

use crystal_machine::{Atom, Block, Builder, Kind, Op, Program, Reg, Step};
use crystal_value::Type;
use rustc_hash::FxHashSet;

use crate::rewrite::arithmetic::Arithmetic;

pub fn share_rows(program: Program) -> Program {
    let (procs, mut finished, mut resumed) = (program.reachable(), FxHashSet::default(), Vec::new());
    let mut allocated = FxHashSet::default();
    for &proc in &procs {
        program[proc].body.walk(&mut |step| match step.op {
            Op::Allocate { .. } => _ = allocated.insert(step.results[0]),
            Op::Put { table, .. } if !allocated.contains(&table) => resumed.push(&program[table].kind),
            Op::Get { table, .. } if !allocated.contains(&table) => _ = finished.insert(table),
            _ => {}
        });
    }
    // What is left has come out of its sweep, and is never stored again.
    finished.retain(|&table| !resumed.contains(&&program[table].kind));
    let mut builder = Builder::new(program);
    for proc in procs.into_iter().filter(|_| !finished.is_empty()) {
        let mut body = std::mem::take(&mut builder.program[proc].body);
        share(&mut builder, &mut body, &finished);
        builder.program[proc].body = body;
    }
    builder.program
}

fn share(builder: &mut Builder, block: &mut Block, finished: &FxHashSet<Reg>) {
    for mut step in std::mem::take(&mut block.steps) {
        step.op.blocks_mut().into_iter().for_each(|inner| share(builder, inner, finished));
        let Some((table, mut index)) = copied_row(&builder.program, &step, finished) else {
            block.steps.push(step);
            continue;
        };
        let Op::Map { mut space, mut body } = step.op else { unreachable!("only a map copies a row") };
        let axis = space.pop().expect("a map has an axis");
        let row = Type::tuple(builder.program.ty(body.results[0]));
        builder.span = step.span;
        builder.begin();
        body.steps.pop();
        builder.splice(body);
        // The ends of an empty row may be any ints.
        let (low, high) = (axis.low.value, axis.high.value);
        let first = if axis.low.strict { builder.least(low, i64::MAX - 1) } else { low };
        let first = builder.add(first, i64::from(axis.low.strict));
        let (ordered, beyond) = (builder.at_most(low, high), builder.greatest(low, high));
        let gap = builder.sub(beyond, low);
        let length = builder.add(gap, 1 - i64::from(axis.low.strict) - i64::from(axis.high.strict));
        let length = builder.greatest(length, 0);
        let length = builder.select(ordered, length, 0.into());
        *index.last_mut().expect("a table has an axis") = first;
        let view = if space.is_empty() { step.results[0] } else { builder.value_regs([row])[0] };
        builder.push(vec![view], Op::Row { table, index, length });
        let body = builder.end(vec![view.into()]);
        if space.is_empty() {
            block.steps.extend(body.steps);
        } else {
            block.steps.push(Step { op: Op::Map { space, body }, ..step });
        }
    }
}

/// The table and the index, if the step is a map that does nothing but read along the table's last axis.
fn copied_row(program: &Program, step: &Step, finished: &FxHashSet<Reg>) -> Option<(Reg, Vec<Atom>)> {
    let Op::Map { space, body } = &step.op else { return None };
    let (axis, (last, before)) = (space.last()?, body.steps.split_last()?);
    let Op::Get { table, index, .. } = &last.op else { return None };
    let (Kind::Table(id), (&along, across)) = (&program[*table].kind, index.split_last()?) else { return None };
    let is_plain =
        program[*id].leaves == [Type::Float] || program[*id].leaves == [Type::Int] && program[*id].narrow.is_none();
    let is_fixed = |step: &Step| {
        matches!(step.op, Op::Compute { checked: false, .. } | Op::Size(_))
            && step.op.uses().all(|reg| reg != axis.index)
    };
    let fits = finished.contains(table)
        && is_plain
        && !(program[*id].windowed && across.is_empty())
        && !axis.down
        && along == axis.index.into()
        && !across.contains(&along)
        && body.results == [last.results[0].into()]
        && before.iter().all(is_fixed);
    fits.then(|| (*table, index.clone()))
}
