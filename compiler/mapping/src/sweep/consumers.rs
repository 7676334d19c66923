//! Puts a planned sweep into the program, and turns its consumers' reads into reads of its tables.

use std::collections::BTreeMap;

use crystal_machine::{Atom, Builder, Op, Route, Step};
use rustc_hash::FxHashMap;

use crate::analysis::terms::Terms;
use crate::plan::placement::certain_from;
use crate::plan::{Plan, Storage};
use crate::rewrite::edits::{Edits, rename};
use crate::sweep::Sweep;
use crate::sweep::access::Access;
use crate::sweep::carried;
use crate::sweep::resume;

pub fn install(builder: &mut Builder, terms: &mut Terms, plan: &Plan) {
    let (mut edits, mut renames) = (Edits::default(), FxHashMap::default());
    let count = plan.axes.len();
    edits.at(&plan.open).removed = true;
    let mut advance = None;
    let mut tables_at = BTreeMap::new();
    let slot = match &plan.place {
        Some(place) => {
            let results = edits.insert(builder, place, |builder| Sweep::new(plan, terms).whole(builder));
            let merged = plan.fused.iter().flat_map(|merge| &merge.step.results);
            renames.extend(merged.zip(results.iter().skip(count)).map(|(&old, &new)| (old, Atom::Reg(new))));
            plan.fused.iter().for_each(|merge| edits.at(&merge.position).removed = true);
            tables_at.insert(place.clone(), results);
            None
        }
        None => Some(edits.insert(builder, &plan.open, |builder| {
            builder.begin_proc();
            let results = match plan.storage {
                Storage::Resumable { reach, at_least } => resume::start(builder, terms, plan, reach, at_least),
                _ => Sweep::new(plan, terms).whole(builder),
            };
            let body = builder.end(results.into_iter().map(Atom::Reg).collect());
            builder.open_lazy(plan.system.equations[0].name.clone(), body)
        })),
    };
    if let (Some(slot), Storage::Resumable { reach, .. }) = (slot, &plan.storage) {
        advance = Some(resume::advance(builder, terms, plan, slot, *reach));
    }

    let mut stops = Vec::new();
    for read in &plan.reads {
        let from = if read.position.proc == plan.open.proc { plan.open.path.len() } else { 0 };
        let source = plan
            .place
            .clone()
            .unwrap_or_else(|| read.position.outer(certain_from(&builder.program, terms, read, from)));
        let force = |builder: &mut Builder| builder.force(slot.expect("the tables are in a slot, or else in place"));
        let held = tables_at.entry(source.clone()).or_insert_with(|| edits.insert(builder, &source, force));

        let stop = advance.and_then(|_| resume::stop_for(&builder.program, terms, plan, read));
        let own_advance = advance.zip(plan.time()).filter(|_| stop.is_none());
        stops.extend(stop.filter(|stop| !stops.contains(stop)));

        let Step { results, op: Op::Read { index, .. }, span } = read.position.step(&builder.program).clone() else {
            unreachable!("the step of a read is a read")
        };
        let values = edits.insert(builder, &read.position, |builder| {
            builder.span = span;
            let access = Access { equation: read.equation, index: &index, forms: &read.index, facts: &read.facts };
            plan.access(builder, terms, access, |builder| {
                if let Some((proc, time)) = own_advance {
                    builder.push(Vec::new(), Op::Call { proc, args: vec![index[time.indices[&read.equation]]; 2] });
                }
                if let Storage::Carried { steps, kept } = plan.storage {
                    return carried::pick(builder, plan, held, (steps, kept), read.equation, index[0]);
                }
                let cell = plan.get(
                    builder,
                    held[read.equation],
                    read.equation,
                    plan.in_table_order(read.equation, &index),
                    Route::General,
                );
                plan.value_of(builder, cell)
            })
        });
        edits.at(&read.position).removed = true;
        renames.extend(results.into_iter().zip(values));
    }
    for (stop, advance) in stops.iter().zip(advance.into_iter().cycle()) {
        builder.begin();
        stop.call(builder, terms, plan, advance);
        let edit = edits.at(&stop.position);
        if stop.inside_map { &mut edit.inside_map } else { &mut edit.before }.extend(builder.end(Vec::new()).steps);
    }
    plan.forbid_recursion(&mut builder.program);
    edits.apply(&mut builder.program);
    rename(&mut builder.program, &renames);
}
