//! Core to the macro-parallel IR: the report's interpretation of programs (sections 4.3 and 5).
//!
//! A comprehension becomes a processor space, a reduction over one a merge with no tuple in between, and a filter a
//! pack. Small functions and light equations are expanded where they are used. Linear recursions become loops, and
//! monotone relations and graph equations are solved whole. Every other system is left to be computed on demand, which
//! is right for any program; `crystal_mapping` then finds better schedules.

mod beta;
mod buckets;
mod builtins;
mod chains;
mod constants;
mod definitions;
mod expressions;
mod few;
mod generators;
mod grids;
mod helpers;
mod literals;
mod lookups;
mod merges;
mod relations;
mod relaxations;
mod scope;
mod set_sizes;
mod simplify;
mod subsets;
mod summary;
mod tail_calls;
mod tracebacks;

use crystal_core as core;
use crystal_machine::{Atom, Builder, Proc, ProcId, Program};
use crystal_value::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::buckets::Columns;
use crate::constants::Placement;
use crate::literals::Literals;
use crate::relaxations::Round;
use crate::scope::{Entry, Scopes};
use crate::summary::Summary;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Record the calls and indices that lead to each step, for the report of a failure.
    pub traced: bool,
    /// Whether a system must keep its table, even if it would do as a loop, and all its members.
    pub on_demand: &'a dyn Fn(core::SystemId) -> bool,
    /// Whether a system's cells need 64 bits.
    pub wide: &'a dyn Fn(core::SystemId) -> bool,
}

/// The leaves of a value.
type Leaves = Vec<Atom>;

/// How often the translation is repeated with better placements of constants, before all in doubt are made lazy.
const PLACEMENT_ROUNDS: usize = 3;

pub fn translate(program: &core::Program, options: Options) -> Program {
    let simplified = (!options.traced).then(|| simplify::simplify(program));
    let program = simplified.as_ref().unwrap_or(program);
    let summary = Summary::new(program, helpers::helpers(program, options.on_demand));
    let mut placement = Placement::default();
    for round in 0.. {
        placement.all_lazy = round >= PLACEMENT_ROUNDS;
        let mut translator = Translator {
            core: program,
            summary: &summary,
            options,
            builder: Builder::new(Program::default()),
            scopes: Scopes::new(program),
            literals: Literals::default(),
            counters: FxHashMap::default(),
            columns: Columns::default(),
            round: None,
            placement: &placement,
            repeated: FxHashSet::default(),
        };
        translator.builder.merges_arms = !options.traced;
        translator.main();
        let Translator { builder: Builder { mut program, .. }, repeated, .. } = translator;
        if repeated.is_empty() || placement.all_lazy {
            program.prune();
            return program;
        }
        placement.lazy.extend(repeated);
    }
    unreachable!("the last round returns")
}

struct Translator<'a> {
    core: &'a core::Program,
    summary: &'a Summary<'a>,
    options: Options<'a>,
    builder: Builder,
    scopes: Scopes<'a>,
    literals: Literals,
    /// For each type of set, the procedure that counts the elements that two have in common.
    counters: FxHashMap<Type, ProcId>,
    columns: Columns,
    round: Option<Round>,
    placement: &'a Placement,
    /// The costly constants that this translation may evaluate more than once.
    repeated: FxHashSet<core::DefId>,
}

impl<'a> Translator<'a> {
    fn main(&mut self) {
        let core = self.core;
        let mut params = Vec::new();
        let body = self.block(Entry::Once, |this| {
            params = this.bind_parameters(&core.inputs);
            core.outputs.iter().for_each(|output| this.scopes.expect(&output.value));
            core.outputs.iter().flat_map(|output| this.expr(&output.value)).collect()
        });
        let program = &mut self.builder.program;
        program.main = program.new_proc(Proc { name: "main".into(), params, captures: Vec::new(), body });
        program.inputs = core.inputs.iter().map(|&input| core[input].ty.clone()).collect();
        program.outputs = core.outputs.iter().map(|output| output.value.ty.clone()).collect();
    }
}
