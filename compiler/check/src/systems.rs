//! Finds anchors and recursion, and decides which definitions are equations and which of those form a system.
//!
//! It assumes well-typed definitions that read only variables in scope at all their uses. It guarantees all that
//! [`crystal_core::Program`] promises.
//!
//! A *knot* is a set of definitions that can all call each other. Its members with the outermost anchor share one
//! table, and so form its system. The others are made anew within each element: they are recursive in their own
//! right only if they still form a knot without the first.

mod graph;
mod statics;
mod walk;

use crystal_core::{
    Def, DefId, DefKind, Equation, Expr, ExprKind, Output, Program, Start, System, SystemId, Var, VarInfo,
};
use crystal_source::Span;
use crystal_value::Type;
use rustc_hash::FxHashSet;

use crate::build;
use graph::{Graph, Knot};

/// A program whose definitions are not yet classified, and need not all be reachable.
pub struct Draft {
    pub vars: Vec<VarInfo>,
    pub defs: Vec<DraftDef>,
    pub inputs: Vec<Var>,
    pub outputs: Vec<Output>,
}

pub struct DraftDef {
    pub name: String,
    pub span: Span,
    pub nature: Nature,
    pub params: Vec<Var>,
    pub domain: Option<Expr>,
    pub start: Option<Expr>,
    pub body: Expr,
    /// The definition in whose `where` it stands.
    pub owner: Option<DefId>,
    /// Whether it defines a name for each part of its value.
    pub has_components: bool,
    /// Whether it is another constant at a wider type.
    pub is_copy: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    Constant,
    Function,
    /// A function that is never an equation: a `fn`, or one that the compiler made.
    Helper,
}

impl DraftDef {
    pub fn new(name: String, nature: Nature, body: Expr) -> DraftDef {
        let (span, params, domain, start) = (body.span, Vec::new(), None, None);
        DraftDef { name, span, nature, params, domain, start, body, owner: None, has_components: false, is_copy: false }
    }
}

impl std::ops::Index<DefId> for Draft {
    type Output = DraftDef;

    fn index(&self, def: DefId) -> &DraftDef {
        &self.defs[def.0 as usize]
    }
}

/// What a definition has become.
#[derive(Clone, Copy, Default)]
struct Class {
    recursive: bool,
    system: Option<SystemId>,
    /// Whether it is a `where` name of a member of its cycle.
    follows: bool,
}

pub fn classify(mut draft: Draft) -> Program {
    let mut graph = Graph::new(&mut draft);
    let mut knots = graph.knots();
    let (idle_starts, hoisted) =
        (drop_idle_starts(&mut draft, &graph, &knots), statics::hoist(&mut draft, &graph, &knots));
    if idle_starts || hoisted.changed {
        graph = Graph::new(&mut draft);
        knots = graph.knots();
    }

    let (mut classes, mut systems) = (vec![Class::default(); draft.defs.len()], Vec::new());
    for knot in &knots {
        knot.members.iter().for_each(|member| classes[member.0 as usize].recursive = true);
        let followers = followers(&draft, &graph, &knot.members);
        let is_equation = |&id: &DefId| match draft[id].nature {
            Nature::Constant => true,
            Nature::Helper => false,
            Nature::Function => {
                let is_index = |param: &Var| is_index(&draft.vars[param.0 as usize].ty) || hoisted.kept.contains(param);
                let is_marked = draft[id].domain.is_some() || draft[id].start.is_some();
                is_marked || !followers.contains(&id) && draft[id].params.iter().all(is_index)
            }
        };
        let equations: Vec<_> = knot.outermost.iter().copied().filter(is_equation).collect();
        for id in &equations {
            let system = Some(SystemId(systems.len() as u32));
            classes[id.0 as usize] = Class { recursive: true, system, follows: followers.contains(id) };
        }
        systems.extend((!equations.is_empty()).then_some(System { equations, recursive: true }));
    }
    for &id in graph.reachable.iter().filter(|&&id| draft[id].domain.is_some()) {
        classes[id.0 as usize].system.get_or_insert_with(|| {
            systems.push(System { equations: vec![id], recursive: false });
            SystemId(systems.len() as u32 - 1)
        });
    }
    assemble(draft, &graph, &classes, systems)
}

/// Whether a parameter of this type can be an index of an inferred domain.
fn is_index(ty: &Type) -> bool {
    match ty {
        Type::Bool | Type::Int | Type::Char | Type::Set(_) => true,
        Type::Record(fields) => fields.iter().all(is_index),
        Type::Never | Type::Float | Type::Tuple(_) => false,
    }
}

/// Removes the `from` of each definition that is in no system's cycle. Tells whether there was one.
fn drop_idle_starts(draft: &mut Draft, graph: &Graph, knots: &[Knot]) -> bool {
    let cyclic: FxHashSet<_> = knots.iter().flat_map(|knot| &knot.outermost).collect();
    let idle = graph.reachable.iter().filter(|id| !cyclic.contains(id));
    idle.filter_map(|id| draft.defs[id.0 as usize].start.take()).count() > 0
}

/// The members of a knot that serve another, and lie on no cycle without it.
fn followers(draft: &Draft, graph: &Graph, members: &[DefId]) -> FxHashSet<DefId> {
    let all: FxHashSet<_> = members.iter().copied().collect();
    let follows = |&id: &DefId| {
        let mut owners = std::iter::successors(draft[id].owner, |&owner| draft[owner].owner);
        draft[id].is_copy || draft[id].nature == Nature::Helper || owners.any(|owner| all.contains(&owner))
    };
    let serving: Vec<_> = members.iter().copied().filter(follows).collect();
    let mut followers: FxHashSet<_> = serving.iter().copied().collect();
    for cycle in graph.cycles(&serving).into_iter().filter(|cycle| cycle.len() < members.len()) {
        let still = self::followers(draft, graph, &cycle);
        cycle.iter().filter(|id| !still.contains(id)).for_each(|id| _ = followers.remove(id));
    }
    followers
}

/// `false`, `{}`, or a tuple of them for a definition of several names.
fn default_start(ty: &Type, has_components: bool, span: Span) -> Option<Expr> {
    match ty {
        Type::Bool => Some(build::truth(false, span)),
        Type::Set(element) => Some(build::empty_set((**element).clone(), span)),
        Type::Record(fields) if has_components => {
            Some(build::record(fields.iter().map(|ty| default_start(ty, false, span)).collect::<Option<_>>()?, span))
        }
        _ => None,
    }
}

/// Numbers the reachable definitions, and leaves out the rest.
fn assemble(mut draft: Draft, graph: &Graph, classes: &[Class], mut systems: Vec<System>) -> Program {
    let mut numbers = vec![None; draft.defs.len()];
    let mut reachable = graph.reachable.clone();
    reachable.sort();
    reachable.iter().enumerate().for_each(|(number, id)| numbers[id.0 as usize] = Some(DefId(number as u32)));
    let renumber = |id: &mut DefId| *id = numbers[id.0 as usize].expect("all that is called is reachable");
    let renumber_calls = |expr: &mut Expr| {
        walk::each_expr(expr, &mut |expr| {
            if let ExprKind::Call(id, _) = &mut expr.kind {
                renumber(id);
            }
        });
    };
    systems.iter_mut().flat_map(|system| &mut system.equations).for_each(renumber);
    draft.outputs.iter_mut().for_each(|output| renumber_calls(&mut output.value));

    let finish = |(index, mut def): (usize, DraftDef)| {
        walk::parts(&mut def).for_each(renumber_calls);
        let kind = match classes[index] {
            Class { system: Some(system), follows, .. } => {
                let default = default_start(&def.body.ty, def.has_components, def.span).filter(|_| !follows);
                let start = def.start.map(Start::From).or(default.map(Start::Default)).unwrap_or(Start::None);
                DefKind::Equation(Equation { system, domain: def.domain, start })
            }
            _ if def.nature == Nature::Constant => DefKind::Constant,
            Class { recursive, .. } => DefKind::Function { recursive },
        };
        let anchor = graph.anchor(DefId(index as u32));
        Def { name: def.name, span: def.span, params: def.params, anchor, kind, body: def.body }
    };
    let defs = draft.defs.into_iter().enumerate().filter(|(index, _)| numbers[*index].is_some()).map(finish).collect();
    Program { vars: draft.vars, defs, systems, inputs: draft.inputs, outputs: draft.outputs }
}
