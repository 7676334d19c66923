//! What is known of each definition before any is translated: how often it is used, how much code it expands to,
//! and which constants it is sure to need.

use std::cell::{Cell, RefCell};

use crystal_core::{self as core, Builtin, DefId, DefKind, Expr, ExprKind, FoldKind, Generator, Prim, Var};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::few::{is_written_member, turns, written_size};
use crate::generators::as_slice;

/// A function with no more nodes than this is expanded at each call.
const SMALL: u32 = 150;
/// The same for a helper that reads the system that calls it, whose reads the mapping has to see.
const SMALL_IN_SYSTEM: u32 = 1000;
/// A constant or an element with no loops and no more nodes than this is cheaper to compute again than to keep.
const LIGHT: u32 = 60;
/// The most nodes that a loop is unrolled to.
const UNROLLED: u32 = 1500;
/// The search for a needed constant follows this many calls, which keeps it linear in long chains of definitions.
const NEED_DEPTH: u32 = 12;

#[derive(Clone, Copy, Default)]
struct Weight {
    /// The number of nodes once its callees are expanded.
    nodes: u32,
    /// Whether it loops, allocates or calls.
    costly: bool,
}

const LOOP: Weight = Weight { nodes: 20, costly: true };

impl Weight {
    fn add(&mut self, other: Weight) {
        self.nodes = self.nodes.saturating_add(other.nodes);
        self.costly |= other.costly;
    }
}

pub struct Summary<'a> {
    program: &'a core::Program,
    uses: Vec<u32>,
    /// Whether it is in a cycle of definitions that passes through no equation.
    self_expanding: Vec<bool>,
    helpers: FxHashSet<DefId>,
    weights: Vec<Cell<Option<Weight>>>,
    needs: RefCell<FxHashMap<(DefId, DefId), bool>>,
}

pub fn for_each_call(expr: &Expr, visit: &mut impl FnMut(DefId)) {
    if let ExprKind::Call(def, _) = expr.kind {
        visit(def);
    }
    expr.for_each_child(|child| for_each_call(child, visit));
}

impl<'a> Summary<'a> {
    pub fn new(program: &'a core::Program, helpers: FxHashSet<DefId>) -> Self {
        let count = program.defs.len();
        let mut uses = vec![0; count];
        let mut graph = DiGraph::<(), ()>::with_capacity(count, count);
        (0..count).for_each(|_| _ = graph.add_node(()));
        let mut self_expanding = vec![false; count];
        for (caller, def) in program.defs.iter().enumerate() {
            def.for_each_expr(|expr| {
                for_each_call(expr, &mut |callee| {
                    uses[callee.0 as usize] += 1;
                    if !matches!(&def.kind, DefKind::Equation(equation) if program[equation.system].recursive) {
                        graph.add_edge(NodeIndex::new(caller), callee.0.into(), ());
                        self_expanding[caller] |= caller == callee.0 as usize;
                    }
                });
            });
        }
        for output in &program.outputs {
            for_each_call(&output.value, &mut |callee| uses[callee.0 as usize] += 1);
        }
        for cycle in kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1) {
            cycle.into_iter().for_each(|node| self_expanding[node.index()] = true);
        }
        Summary {
            program,
            uses,
            self_expanding,
            helpers,
            weights: vec![Cell::new(None); count],
            needs: RefCell::default(),
        }
    }

    pub fn uses(&self, def: DefId) -> u32 {
        self.uses[def.0 as usize]
    }

    /// How many calls of a definition are made by it, or by anything that it calls.
    pub fn returning_calls(&self, def: DefId) -> u32 {
        let (mut count, mut pending, mut seen) = (0, vec![def], FxHashSet::from_iter([def]));
        while let Some(caller) = pending.pop() {
            self.program[caller].for_each_expr(|expr| {
                for_each_call(expr, &mut |callee| {
                    count += u32::from(callee == def);
                    pending.extend(Some(callee).filter(|&callee| seen.insert(callee)));
                });
            });
        }
        count
    }

    pub fn is_recursive(&self, def: DefId) -> bool {
        match &self.program[def].kind {
            DefKind::Function { recursive } => *recursive,
            DefKind::Constant => false,
            DefKind::Equation(equation) => self.program[equation.system].recursive,
        }
    }

    /// Whether an expression surely ends: it reaches no recursion and no search without an upper end.
    pub fn ends(&self, expr: &Expr) -> bool {
        let (mut pending, mut seen) = (vec![expr], FxHashSet::default());
        while let Some(expr) = pending.pop() {
            let endless = |generator: &Generator| matches!(generator, Generator::Range { high: None, .. });
            match &expr.kind {
                ExprKind::Call(def, _) if self.is_recursive(*def) => return false,
                ExprKind::Call(def, _) if seen.insert(*def) => self.program[*def].for_each_expr(|it| pending.push(it)),
                ExprKind::Search { generators, .. } if generators.iter().any(endless) => return false,
                _ => {}
            }
            expr.for_each_child(|child| pending.push(child));
        }
        true
    }

    pub fn is_light(&self, def: DefId) -> bool {
        let weight = self.weight(def);
        !weight.costly && weight.nodes <= LIGHT
    }

    pub fn is_small(&self, def: DefId) -> bool {
        self.weight(def).nodes <= SMALL
    }

    /// Whether each call of a function or equation is replaced by its body.
    pub fn is_expanded(&self, def: DefId) -> bool {
        match self.program[def].kind {
            DefKind::Function { .. } if self.self_expanding[def.0 as usize] => false,
            DefKind::Function { recursive } => {
                self.uses(def) == 1 || self.weight(def).nodes <= if recursive { SMALL_IN_SYSTEM } else { SMALL }
            }
            // One with a loop is worth a table, since many elements may read the same value of it.
            _ if self.helpers.contains(&def) => !self.weight(def).costly && self.weight(def).nodes <= SMALL_IN_SYSTEM,
            _ => !self.is_recursive(def) && self.is_light(def),
        }
    }

    /// Whether an expression expands to steps alone, with no procedure or slot of its own.
    pub fn is_self_contained(&self, expr: &Expr) -> bool {
        let mut contained = true;
        for_each_call(expr, &mut |def| {
            contained = contained && self.is_expanded(def) && self.is_self_contained(&self.program[def].body);
        });
        contained
    }

    fn weight(&self, def: DefId) -> Weight {
        let known = &self.weights[def.0 as usize];
        known.get().unwrap_or_else(|| {
            // What a cycle of definitions sees of itself.
            known.set(Some(Weight { nodes: 1, costly: true }));
            let mut weight = Weight::default();
            self.program[def].for_each_expr(|expr| self.weigh(expr, &mut weight));
            known.set(Some(weight));
            weight
        })
    }

    /// Whether a reduction or search has a few turns and no loops in them.
    pub fn is_unrolled(&self, expr: &Expr) -> bool {
        self.weigh_unrolled(expr).is_ok()
    }

    /// The weight of a reduction or search once it is unrolled. If it is not, the weight of its parts where known.
    fn weigh_unrolled(&self, expr: &Expr) -> Result<Weight, Option<Weight>> {
        let (mut each, mut once) = (Weight::default(), Weight::default());
        let (generators, rest): (&[Generator], _) = match &expr.kind {
            ExprKind::Reduce(fold, operand, empty) if !matches!(fold.kind, FoldKind::Concat | FoldKind::Union) => {
                match &operand.kind {
                    ExprKind::Comprehension(generators, element) => (generators, vec![element, &fold.body, empty]),
                    _ => {
                        written_size(self.program, operand).ok_or(None)?;
                        self.weigh_written(operand, &mut once);
                        (&[], vec![&fold.body, empty])
                    }
                }
            }
            ExprKind::Search { generators, found, otherwise } => (generators, vec![found, otherwise]),
            _ => return Err(None),
        };
        let turns = turns(self.program, generators).ok_or(None)? as u32;
        for generator in generators {
            match generator {
                Generator::Each(_, source) => self.weigh_written(source, &mut once),
                _ => generator.for_each_expr(|part| self.weigh(part, &mut each)),
            }
        }
        rest.into_iter().for_each(|part| self.weigh(part, &mut each));
        let (nodes, costly) = (each.nodes.saturating_mul(turns).saturating_add(once.nodes), each.costly || once.costly);
        match !costly && nodes <= UNROLLED {
            true => Ok(Weight { nodes, costly }),
            false => Err(Some(Weight { nodes: each.nodes.saturating_add(once.nodes), costly })),
        }
    }

    /// Weighs an operand that is taken apart at once, so that a short tuple is never built.
    fn weigh_written(&self, expr: &Expr, total: &mut Weight) {
        match &expr.kind {
            ExprKind::Tuple(_) | ExprKind::Let(..) | ExprKind::Builtin(Builtin::ToSet, _)
                if written_size(self.program, expr).is_some() =>
            {
                expr.for_each_child(|child| self.weigh_written(child, total));
            }
            _ => self.weigh(expr, total),
        }
    }

    fn weigh(&self, expr: &Expr, total: &mut Weight) {
        match self.weigh_unrolled(expr) {
            Ok(weight) => return total.add(weight),
            Err(Some(parts)) => return [parts, LOOP].into_iter().for_each(|weight| total.add(weight)),
            Err(None) => {}
        }
        let own = match &expr.kind {
            ExprKind::Call(def, _) => match &self.program[*def].kind {
                // Whether it is evaluated here or elsewhere, its code appears once for each binding of its anchor.
                DefKind::Constant if !self.is_light(*def) && self.program[*def].anchor.is_some() => {
                    Weight { nodes: self.weight(*def).nodes / self.uses(*def), costly: false }
                }
                DefKind::Constant | DefKind::Function { .. } | DefKind::Equation(_) if self.is_expanded(*def) => {
                    self.weight(*def)
                }
                kind => Weight { nodes: 1, costly: matches!(kind, DefKind::Function { .. }) },
            },
            ExprKind::Comprehension(generators, element) if as_slice(self.program, generators, element).is_some() => {
                Weight { nodes: 1, costly: false }
            }
            ExprKind::Prim(Prim::Elementary(_) | Prim::PowerMod, _) => Weight { nodes: LIGHT / 2, costly: false },
            ExprKind::Builtin(builtin, operands)
                if matches!(builtin, Builtin::Size | Builtin::Index)
                    || *builtin == Builtin::Member && is_written_member(self.program, operands) =>
            {
                total.add(Weight { nodes: 1, costly: false });
                return operands.iter().for_each(|operand| self.weigh_written(operand, total));
            }
            ExprKind::Builtin(..) | ExprKind::Tuple(_) => Weight { nodes: 1, costly: true },
            ExprKind::Comprehension(..)
            | ExprKind::Reduce(..)
            | ExprKind::Scan(..)
            | ExprKind::Beta(_)
            | ExprKind::Search { .. } => LOOP,
            _ => Weight { nodes: 1, costly: false },
        };
        total.add(own);
        expr.for_each_child(|child| self.weigh(child, total));
    }

    /// Whether the expression has no value unless the constant has one.
    pub fn needs(&self, expr: &Expr, constant: DefId) -> bool {
        self.needs_within(expr, constant, NEED_DEPTH)
    }

    fn needs_within(&self, expr: &Expr, constant: DefId, depth: u32) -> bool {
        let needs = |expr: &Expr| self.needs_within(expr, constant, depth);
        let mut found = false;
        match &expr.kind {
            ExprKind::Call(def, _) if *def == constant => return true,
            ExprKind::Call(def, args) => {
                return args.iter().any(needs) || depth > 0 && self.call_needs(*def, constant, depth - 1);
            }
            ExprKind::If(condition, then, otherwise) => {
                let fails = |arm: &Expr| matches!(arm.kind, ExprKind::Undefined(..));
                return needs(condition) || needs(then) && (fails(otherwise) || needs(otherwise));
            }
            ExprKind::Comprehension(generators, _) | ExprKind::Search { generators, .. } => {
                generators.iter().take(1).for_each(|first| first.for_each_expr(|end| found = found || needs(end)));
            }
            ExprKind::Reduce(_, operand, _) | ExprKind::Scan(_, operand) => return needs(operand),
            ExprKind::Beta(beta) => return needs(&beta.keys) || needs(&beta.values),
            _ => expr.for_each_child(|child| found = found || needs(child)),
        }
        found
    }

    fn call_needs(&self, def: DefId, constant: DefId, depth: u32) -> bool {
        // A recursive call may bind the constant's anchor anew, and so need another value of it.
        let anchor = self.program[constant].anchor;
        if self.is_recursive(def) && anchor.is_some() && anchor != self.program[def].anchor {
            return false;
        }
        if let Some(&known) = self.needs.borrow().get(&(def, constant)) {
            return known;
        }
        self.needs.borrow_mut().insert((def, constant), false);
        let callee = &self.program[def];
        let domain = if let DefKind::Equation(equation) = &callee.kind { equation.domain.as_ref() } else { None };
        let mut certain = domain.into_iter().flat_map(conjuncts).chain([&callee.body]);
        let found = certain.any(|expr| self.needs_within(expr, constant, depth));
        self.needs.borrow_mut().insert((def, constant), found);
        found
    }
}

/// The operands of a chain of `and`s, in order.
pub fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match &condition.kind {
        ExprKind::If(left, right, otherwise)
            if matches!(otherwise.kind, ExprKind::Scalar(core::Scalar::Bool(false))) =>
        {
            [conjuncts(left), conjuncts(right)].concat()
        }
        _ => vec![condition],
    }
}

/// Whether an expression's value may depend on any of these variables, which are the innermost in its scope.
pub fn reads_any(program: &core::Program, expr: &Expr, vars: &[Var]) -> bool {
    fn search(program: &core::Program, expr: &Expr, vars: &[Var], inner: &mut Vec<Var>) -> bool {
        match &expr.kind {
            ExprKind::Var(var) => return vars.contains(var),
            // A definition anchored further in may read them too.
            ExprKind::Call(def, _)
                if program[*def].anchor.is_some_and(|anchor| vars.contains(&anchor) || inner.contains(&anchor)) =>
            {
                return true;
            }
            ExprKind::Let(var, ..) => inner.push(*var),
            ExprKind::Comprehension(generators, _) | ExprKind::Search { generators, .. } => {
                inner.extend(generators.iter().filter_map(bound_by));
            }
            ExprKind::Reduce(fold, ..) | ExprKind::Scan(fold, _) => inner.extend([fold.left, fold.right]),
            ExprKind::Beta(beta) => inner.extend([beta.fold.left, beta.fold.right]),
            _ => {}
        }
        let mut found = false;
        expr.for_each_child(|child| found = found || search(program, child, vars, inner));
        found
    }
    search(program, expr, vars, &mut Vec::new())
}

pub fn bound_by(generator: &Generator) -> Option<Var> {
    match generator {
        Generator::Range { index: var, .. } | Generator::Each(var, _) | Generator::Let(var, _) => Some(*var),
        Generator::Filter(_) => None,
    }
}
