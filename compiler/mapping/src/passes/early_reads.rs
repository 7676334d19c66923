//! Moves a read out of the loops that do not change it, for a system that has a schedule but stays on demand.
//!
//! A loop that reads such a system runs on one thread and without lanes. In `[x(t-1)[i] / 2 | 0 <= i < n]` it no
//! longer does. The element may prove unneeded, so the read is a guess like a sweep.

use crystal_machine::{Atom, Builder, Op, SystemId};
use rustc_hash::FxHashMap;

use crate::analysis::reads::{Read, Uses, Visible};
use crate::analysis::terms::{Bindings, Terms};
use crate::plan::placement::certain_from;
use crate::rewrite::edits::{Edits, rename};
use crate::sweep::speculate;

pub fn hoist(builder: &mut Builder, terms: &mut Terms, system: SystemId, uses: &Uses) {
    let (system, mut edits, mut renames) = (builder.program[system].clone(), Edits::default(), FxHashMap::default());
    // With no `over`, an element that a consumer does not need may lie beyond the base cases.
    let is_confined = |read: &&Read| {
        system.equations[read.equation].declared || system.equations.iter().any(|it| it.element == read.position.proc)
    };
    for read in uses.reads.iter().filter(is_confined) {
        let program = &builder.program;
        let mut places = read.loops.iter().map(|around| read.position.outer(around.depth));
        let Some(place) = places.find(|place| {
            let visible = Visible::at(program, terms, place);
            read.index.iter().all(|index| visible.has_form(terms, index))
                && certain_from(program, terms, read, place.path.len()) == place.path.len()
        }) else {
            continue;
        };
        let values = edits.insert(builder, &place, |builder| {
            speculate(builder, &system, |builder| {
                let index = read.index.iter().map(|form| terms.compute(form, &Bindings::default(), builder)).collect();
                let op = Op::Read { slot: uses.slot, equation: read.equation, index };
                builder.value(op, &system.equations[read.equation].result)
            })
        });
        edits.at(&read.position).removed = true;
        renames.extend(
            read.position.step(&builder.program).results.iter().copied().zip(values.into_iter().map(Atom::Reg)),
        );
    }
    edits.apply(&mut builder.program);
    rename(&mut builder.program, &renames);
}
