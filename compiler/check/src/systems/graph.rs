//! The call graph, with the anchor of each definition.

use crystal_core::{DefId, Expr, ExprKind, Var};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Draft, walk};

pub struct Graph {
    /// Each comes after the definitions that bind the variables it reads.
    pub reachable: Vec<DefId>,
    callees: Vec<Vec<DefId>>,
    anchors: Vec<Option<Var>>,
    /// Of two variables that are in scope together, the inner has the higher rank. Inputs have rank 0.
    ranks: Vec<u32>,
}

/// Definitions that can all call each other.
pub struct Knot {
    pub members: Vec<DefId>,
    /// The members that have the outermost anchor.
    pub outermost: Vec<DefId>,
}

impl Graph {
    pub fn new(draft: &mut Draft) -> Graph {
        let count = draft.defs.len();
        let (mut reachable, mut callees) = (Vec::new(), vec![Vec::new(); count]);
        let (mut ranks, mut binders) = (vec![0; draft.vars.len()], vec![None; draft.vars.len()]);
        let (mut seen, mut callers, mut rank) = (vec![false; count], vec![Vec::new(); count], 0);
        // Pairs of a definition and a variable from outside it that it reads.
        let mut pending: Vec<(DefId, Var)> = Vec::new();

        let mut scan = |owner: Option<DefId>, params: &[Var], parts: Vec<&mut Expr>, reachable: &mut Vec<DefId>| {
            let mut bind = |var: Var| {
                rank += 1;
                (ranks[var.0 as usize], binders[var.0 as usize]) = (rank, owner);
            };
            params.iter().copied().for_each(&mut bind);
            let mut called = Vec::new();
            for part in parts {
                walk::each_expr(part, &mut |expr| match expr.kind {
                    ExprKind::Var(var) => pending.extend(owner.map(|owner| (owner, var))),
                    ExprKind::Call(callee, _) => called.push(callee),
                    _ => expr.for_each_binder_mut(|var| bind(*var)),
                });
            }
            called.sort();
            called.dedup();
            reachable.extend(called.iter().filter(|callee| !std::mem::replace(&mut seen[callee.0 as usize], true)));
            if let Some(owner) = owner {
                called.iter().for_each(|callee| callers[callee.0 as usize].push(owner));
                callees[owner.0 as usize] = called;
            }
        };
        scan(None, &[], draft.outputs.iter_mut().map(|output| &mut output.value).collect(), &mut reachable);
        let mut next = 0;
        while let Some(&id) = reachable.get(next) {
            let def = &mut draft.defs[id.0 as usize];
            scan(Some(id), &def.params.clone(), walk::parts(def).collect(), &mut reachable);
            next += 1;
        }

        let (mut anchors, mut free) = (vec![None::<Var>; count], FxHashSet::default());
        while let Some((id, var)) = pending.pop() {
            let rank = |var: Var| ranks[var.0 as usize];
            if rank(var) > 0 && binders[var.0 as usize] != Some(id) && free.insert((id, var)) {
                let anchor = &mut anchors[id.0 as usize];
                *anchor = Some(anchor.filter(|&anchor| rank(anchor) > rank(var)).unwrap_or(var));
                pending.extend(callers[id.0 as usize].iter().map(|&caller| (caller, var)));
            }
        }
        Graph { reachable, callees, anchors, ranks }
    }

    pub fn anchor(&self, def: DefId) -> Option<Var> {
        self.anchors[def.0 as usize]
    }

    /// Every knot, each before the knots that remain of it without its outermost members.
    pub fn knots(&self) -> Vec<Knot> {
        let (mut knots, mut pending) = (Vec::new(), self.cycles(&self.reachable));
        let rank = |&def: &DefId| self.anchor(def).map_or(0, |anchor| self.ranks[anchor.0 as usize]);
        while let Some(members) = pending.pop() {
            let least = members.iter().map(rank).min();
            let (outermost, inner): (Vec<_>, Vec<_>) = members.iter().partition(|def| Some(rank(def)) == least);
            pending.extend(self.cycles(&inner));
            knots.push(Knot { members, outermost });
        }
        knots
    }

    /// The strongly connected components that hold a cycle, in the graph of just these definitions.
    pub fn cycles(&self, defs: &[DefId]) -> Vec<Vec<DefId>> {
        let mut graph = DiGraph::<DefId, ()>::with_capacity(defs.len(), defs.len());
        let nodes: FxHashMap<_, _> = defs.iter().map(|&def| (def, graph.add_node(def))).collect();
        for def in defs {
            let callees = self.callees[def.0 as usize].iter().filter_map(|callee| nodes.get(callee));
            callees.for_each(|&callee| _ = graph.add_edge(nodes[def], callee, ()));
        }
        let components = kosaraju_scc(&graph).into_iter();
        let cycles = components.filter(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]));
        let mut cycles: Vec<Vec<_>> = cycles.map(|nodes| nodes.into_iter().map(|node| graph[node]).collect()).collect();
        cycles.iter_mut().for_each(|cycle| cycle.sort());
        cycles
    }
}
