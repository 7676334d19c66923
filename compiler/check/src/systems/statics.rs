//! Takes the unchanging parameters out of recursive functions, so that the others can be the indices of a table.
//!
//! This is the static argument transformation (Santos, 1995). Given `f(T, n) = … f(T, n-1) …`:
//!
//! - If every call from outside passes the same variable or constant `A`, the body reads `A` itself, and all those
//!   calls share one table: `f(n) = … A … f(n-1) …`.
//! - Otherwise each call from outside gets a table of its own: `f(T, n) = g(n) where g(n) = … T … g(n-1) …`.
//!   An unchanging scalar stays an index instead, which costs little and lets the calls share their elements.

use crystal_core::{DefId, Expr, ExprKind, Var};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Knot};
use super::{Draft, DraftDef, Nature, is_index, walk};

#[derive(Default)]
pub struct Hoisted {
    pub changed: bool,
    /// The unchanging parameters that have to stay, and so are indices whatever their types.
    pub kept: FxHashSet<Var>,
}

/// A call, with each argument that is a variable, a scalar or a constant.
struct Site {
    caller: Option<DefId>,
    atoms: Vec<Option<Expr>>,
}

/// Parameters of a knot that always hold the same value, each with its definition and position.
type Class = Vec<(DefId, usize)>;

#[derive(Default)]
struct Plan {
    /// What takes the place of each parameter that goes.
    values: FxHashMap<Var, Expr>,
    /// The wrapper of each entry that has one, and the members of its knot, whose calls pass it by.
    wrappers: FxHashMap<DefId, (DefId, FxHashSet<DefId>)>,
    kept: FxHashSet<Var>,
}

pub fn hoist(draft: &mut Draft, graph: &Graph, knots: &[Knot]) -> Hoisted {
    let is_inferred = |&&id: &&DefId| draft[id].domain.is_none() && !draft[id].params.is_empty();
    let members = knots.iter().flat_map(|knot| &knot.members).filter(is_inferred);
    let mut sites: FxHashMap<DefId, Vec<Site>> = members.map(|&id| (id, Vec::new())).collect();
    if sites.is_empty() {
        return Hoisted::default();
    }
    let constants: Vec<_> = draft.defs.iter().map(|def| def.nature == Nature::Constant).collect();
    each_expr(draft, &graph.reachable, |caller, expr| {
        if let ExprKind::Call(callee, arguments) = &expr.kind
            && let Some(sites) = sites.get_mut(callee)
        {
            sites.push(Site { caller, atoms: arguments.iter().map(|argument| atom(argument, &constants)).collect() });
        }
    });

    let (mut plan, original) = (Plan::default(), draft.defs.len());
    knots.iter().for_each(|knot| plan.add(draft, knot, &sites));
    if !plan.values.is_empty() {
        let wrappers = (original..draft.defs.len()).map(|index| DefId(index as u32));
        plan.carry_out(draft, &graph.reachable.iter().copied().chain(wrappers).collect::<Vec<_>>());
    }
    Hoisted { changed: !plan.values.is_empty(), kept: plan.kept }
}

impl Plan {
    fn add(&mut self, draft: &mut Draft, knot: &Knot, sites: &FxHashMap<DefId, Vec<Site>>) {
        let members: FxHashSet<_> = knot.members.iter().copied().collect();
        let is_inside = |site: &Site| site.caller.is_some_and(|caller| members.contains(&caller));
        let param = |draft: &Draft, &(id, position): &(DefId, usize)| draft[id].params[position];
        let mut classes = unchanging(draft, knot, sites, is_inside);
        classes.retain(|class| !self.values.contains_key(&param(draft, &class[0])));

        let steady: FxHashSet<_> = classes.iter().flatten().map(|member| param(draft, member)).collect();
        let has_indices = |&id: &DefId| {
            let fits = |param: &Var| steady.contains(param) || is_index(&draft.vars[param.0 as usize].ty);
            draft[id].nature == Nature::Function && (draft[id].start.is_some() || draft[id].params.iter().all(fits))
        };
        if !knot.outermost.iter().any(has_indices) {
            return;
        }
        let from_outside = |id: DefId| sites.get(&id).into_iter().flatten().filter(|site| !is_inside(site));
        let entries: Vec<_> = knot.members.iter().copied().filter(|&id| from_outside(id).next().is_some()).collect();
        for class in classes {
            let mut passed =
                class.iter().flat_map(|&(id, position)| from_outside(id).map(move |site| &site.atoms[position]));
            let Some(first) = passed.next() else { continue };
            let agreed =
                first.clone().filter(|first| passed.all(|other| other.as_ref().is_some_and(|o| same(first, o))));
            let ty = &draft.vars[param(draft, &class[0]).0 as usize].ty;
            let is_cheap_index = ty.is_scalar() && is_index(ty);
            let value = match (agreed, &entries[..]) {
                (Some(Expr { kind: ExprKind::Var(var), .. }), _) if is_cheap_index && !draft.inputs.contains(&var) => {
                    None
                }
                (Some(atom), _) => Some(atom),
                (None, &[entry]) if !is_cheap_index => {
                    let position = class.iter().find(|member| member.0 == entry).map(|member| member.1);
                    position.map(|position| self.wrapper_argument(draft, entry, position, &members))
                }
                (None, _) => None,
            };
            let params = class.iter().map(|member| param(draft, member));
            match value {
                Some(value) => self.values.extend(params.map(|param| (param, value.clone()))),
                None => self.kept.extend(params),
            }
        }
    }

    /// Reads a parameter of the entry's wrapper, which is made if there is none yet.
    fn wrapper_argument(&mut self, draft: &mut Draft, entry: DefId, position: usize, knot: &FxHashSet<DefId>) -> Expr {
        let span = draft[entry].span;
        let read = |draft: &Draft, var: Var| Expr {
            kind: ExprKind::Var(var),
            ty: draft.vars[var.0 as usize].ty.clone(),
            span,
        };
        let (wrapper, _) = self.wrappers.entry(entry).or_insert_with(|| {
            let infos: Vec<_> = draft[entry].params.iter().map(|param| draft.vars[param.0 as usize].clone()).collect();
            let params: Vec<_> = (draft.vars.len()..).take(infos.len()).map(|index| Var(index as u32)).collect();
            draft.vars.extend(infos);
            let arguments = params.iter().map(|&param| read(draft, param)).collect();
            let body = Expr { kind: ExprKind::Call(entry, arguments), ty: draft[entry].body.ty.clone(), span };
            draft.defs.push(DraftDef { params, ..DraftDef::new(draft[entry].name.clone(), Nature::Helper, body) });
            let wrapper = DefId(draft.defs.len() as u32 - 1);
            (wrapper, knot.iter().copied().chain([wrapper]).collect())
        });
        read(draft, draft[*wrapper].params[position])
    }

    fn carry_out(&self, draft: &mut Draft, defs: &[DefId]) {
        let stays = |param: &Var| !self.values.contains_key(param);
        let staying: Vec<Vec<_>> = draft.defs.iter().map(|def| def.params.iter().map(stays).collect()).collect();
        each_expr(draft, defs, |caller, expr| {
            while let ExprKind::Var(var) = expr.kind
                && let Some(value) = self.values.get(&var)
            {
                expr.kind = value.kind.clone();
            }
            let ExprKind::Call(callee, arguments) = &mut expr.kind else { return };
            match self.wrappers.get(callee) {
                Some((wrapper, inside)) if caller.is_none_or(|caller| !inside.contains(&caller)) => *callee = *wrapper,
                _ => {
                    let mut staying = staying[callee.0 as usize].iter();
                    arguments.retain(|_| staying.next() == Some(&true));
                }
            }
        });
        draft.defs.iter_mut().for_each(|def| def.params.retain(stays));
    }
}

/// The classes of parameters that every call inside the knot passes on as they are.
fn unchanging(
    draft: &Draft,
    knot: &Knot,
    sites: &FxHashMap<DefId, Vec<Site>>,
    is_inside: impl Fn(&Site) -> bool,
) -> Vec<Class> {
    let functions = knot.members.iter().filter(|id| sites.contains_key(id));
    let params: Vec<_> =
        functions.flat_map(|&id| (0..draft[id].params.len()).map(move |position| (id, position))).collect();
    let numbers: FxHashMap<_, _> = params.iter().enumerate().map(|(n, &(id, at))| (draft[id].params[at], n)).collect();
    // One more element stands for all that changes.
    let (mut equal, changing) = (UnionFind::new(params.len() + 1), params.len());
    for (number, &(id, position)) in params.iter().enumerate() {
        for site in sites[&id].iter().filter(|site| is_inside(site)) {
            let passed = match site.atoms[position] {
                Some(Expr { kind: ExprKind::Var(var), .. }) => numbers.get(&var).copied(),
                _ => None,
            };
            equal.union(number, passed.unwrap_or(changing));
        }
    }
    let mut classes = vec![Class::new(); params.len() + 1];
    params.iter().enumerate().for_each(|(number, &param)| classes[equal.find_mut(number)].push(param));
    classes.remove(equal.find(changing));
    // Two parameters of one function in a class are swapped by some call.
    classes.retain(|class| !class.is_empty() && class.windows(2).all(|pair| pair[0].0 != pair[1].0));
    classes
}

/// The variable, scalar or constant that an argument is. `[x, y]` is the parameter that `[x, y]` has matched.
fn atom(argument: &Expr, constants: &[bool]) -> Option<Expr> {
    match &argument.kind {
        ExprKind::Var(_) | ExprKind::Scalar(_) => Some(argument.clone()),
        ExprKind::Call(def, _) if constants[def.0 as usize] => Some(argument.clone()),
        ExprKind::Record(fields) => {
            let ExprKind::Field(whole, _) = &fields.first()?.kind else { return None };
            let is_own = |(position, field): (usize, &Expr)| matches!(&field.kind, ExprKind::Field(other, at) if *at == position && same(whole, other));
            (whole.ty == argument.ty && fields.iter().enumerate().all(is_own)).then(|| atom(whole, constants))?
        }
        _ => None,
    }
}

fn same(a: &Expr, b: &Expr) -> bool {
    match (&a.kind, &b.kind) {
        (ExprKind::Var(a), ExprKind::Var(b)) => a == b,
        (ExprKind::Scalar(a), ExprKind::Scalar(b)) => a == b,
        (ExprKind::Call(a, x), ExprKind::Call(b, _)) => a == b && x.is_empty(),
        _ => false,
    }
}

/// Visits every expression of the outputs and of these definitions, with the definition that holds it.
fn each_expr(draft: &mut Draft, defs: &[DefId], mut visit: impl FnMut(Option<DefId>, &mut Expr)) {
    for output in &mut draft.outputs {
        walk::each_expr(&mut output.value, &mut |expr| visit(None, expr));
    }
    for &id in defs {
        walk::parts(&mut draft.defs[id.0 as usize])
            .for_each(|part| walk::each_expr(part, &mut |expr| visit(Some(id), expr)));
    }
}
