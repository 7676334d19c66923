//! Finds the members of a system that only abbreviate reads of the others, such as `laplacian(t, i, j)`.
//!
//! Such a function is an equation because the system calls it and it calls the system. Expanding it leaves the mapping
//! the dependences that a `where` would have given. In a cycle it would no longer be a member with a value of its own
//! in each round, so a system that stays on demand keeps its helpers.

use crystal_core::{self as core, DefId, DefKind, ExprKind};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

use crate::summary::for_each_call;

/// The equations with no `over` that can be expanded in a finite number of steps.
pub fn helpers(program: &core::Program, on_demand: &dyn Fn(core::SystemId) -> bool) -> FxHashSet<DefId> {
    let is_inferred = |&def: &DefId| matches!(&program[def].kind, DefKind::Equation(equation) if equation.domain.is_none() && !program[def].params.is_empty());
    let coupled =
        (0..).map(core::SystemId).zip(&program.systems).filter(|(id, it)| it.equations.len() > 1 && !on_demand(*id));
    let mut helpers: FxHashSet<_> =
        coupled.flat_map(|(_, system)| system.equations.iter().copied().filter(is_inferred)).collect();
    // Each cycle keeps the member that looks most like a recurrence. If that leaves cycles, they keep all of theirs.
    for keeps_all in [false, true] {
        if helpers.is_empty() {
            break;
        }
        let mut calls = DiGraph::<(), ()>::new();
        program.defs.iter().for_each(|_| _ = calls.add_node(()));
        for (caller, def) in (0..).map(DefId).zip(&program.defs) {
            if helpers.contains(&caller) || !matches!(def.kind, DefKind::Equation(_)) {
                for_each_call(&def.body, &mut |callee| _ = calls.add_edge(caller.0.into(), callee.0.into(), ()));
            }
        }
        let calls_itself = |def: DefId| calls.contains_edge(def.0.into(), def.0.into());
        for component in kosaraju_scc(&calls) {
            let mut cycle: Vec<_> = component.into_iter().map(|node: NodeIndex| DefId(node.index() as u32)).collect();
            if cycle.len() > 1 || calls_itself(cycle[0]) {
                cycle.retain(|def| helpers.contains(def));
                cycle.sort_by_key(|&def| (calls_itself(def), matches!(program[def].body.kind, ExprKind::If(..))));
                cycle.iter().rev().take(if keeps_all { usize::MAX } else { 1 }).for_each(|def| _ = helpers.remove(def));
            }
        }
    }
    helpers
}
