//! Core to core: undoes differences of wording, so that the translation and the mapping meet few forms.
//!
//! ```text
//! V = {v | 0 <= v < n},  near?(u, v) = d[u, v] < 3,
//! \max [\max [w[v] * near?(u, v) | v in V] | u in V]   ->   \max [w[v] * (d[u, v] < 3) | 0 <= u < n, 0 <= v < n]
//! ```
//!
//! Definitions and systems keep their numbers. The result has a value wherever the source has, and the same one, but it
//! may skip an element of a tuple that nothing reads. Its failures are not fit to be reported: a traced translation
//! starts from the source.

mod calls;
mod copy;
mod producers;
mod reductions;

use crystal_core::{Builtin, DefId, DefKind, Expr, ExprKind, Generator, Program, Var, VarInfo, build};
use rustc_hash::FxHashSet;

use crate::summary::{Summary, for_each_call};

pub fn simplify(source: &Program) -> Program {
    let mut simplifier = Simplifier {
        source,
        summary: Summary::new(source, FxHashSet::default()),
        vars: source.vars.clone(),
        anchors: source.defs.iter().filter_map(|def| def.anchor).collect(),
        loops: 0,
        in_copy: false,
    };
    let (mut defs, mut outputs) = (source.defs.clone(), source.outputs.clone());
    let mut pending = Vec::new();
    for output in &mut outputs {
        simplifier.expr(&mut output.value);
        for_each_call(&output.value, &mut |callee| pending.push(callee));
    }
    let mut is_used = vec![false; defs.len()];
    while let Some(DefId(number)) = pending.pop() {
        if !std::mem::replace(&mut is_used[number as usize], true) {
            let def = &mut defs[number as usize];
            simplifier.loops = if matches!(def.kind, DefKind::Constant) && def.anchor.is_none() { 0 } else { MANY };
            def.for_each_expr_mut(|expr| simplifier.expr(expr));
            def.for_each_expr(|expr| for_each_call(expr, &mut |callee| pending.push(callee)));
            if let DefKind::Equation(equation) = &def.kind {
                pending.extend(&source[equation.system].equations);
            }
        }
    }
    // What is no longer used must not count as a use of anything else.
    for (def, _) in defs.iter_mut().zip(is_used).filter(|(_, is_used)| !is_used) {
        def.for_each_expr_mut(|expr| *expr = build::unreachable(expr.ty.clone(), expr.span));
    }
    Program { vars: simplifier.vars, defs, systems: source.systems.clone(), inputs: source.inputs.clone(), outputs }
}

/// The count of loops around an expression that may be evaluated any number of times.
const MANY: u32 = 2;

struct Simplifier<'a> {
    /// Every copy is made from the source, and then simplified where it lands.
    source: &'a Program,
    summary: Summary<'a>,
    vars: Vec<VarInfo>,
    /// The variables that definitions are anchored on. What binds one cannot be copied.
    anchors: FxHashSet<Var>,
    /// How many loops are around the expression at hand.
    loops: u32,
    /// Whether the expression at hand may appear elsewhere too.
    in_copy: bool,
}

impl Simplifier<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        let outside = self.loops;
        match &mut expr.kind {
            ExprKind::Comprehension(generators, element) => {
                self.generators(generators, matches!(element.kind, ExprKind::Comprehension(..)));
                self.expr(element);
            }
            ExprKind::Search { generators, found, otherwise } => {
                self.generators(generators, false);
                self.expr(found);
                self.expr(otherwise);
            }
            ExprKind::Reduce(fold, operand, other) => {
                self.expr(operand);
                self.expr(other);
                self.loops += MANY;
                self.expr(&mut fold.body);
            }
            ExprKind::Scan(..) | ExprKind::Beta(_) => {
                self.loops += MANY;
                expr.for_each_child_mut(|child| self.expr(child));
            }
            _ => expr.for_each_child_mut(|child| self.expr(child)),
        }
        self.loops = outside;
        let simpler = match &mut expr.kind {
            ExprKind::Call(..) => self.expand(expr),
            ExprKind::Builtin(Builtin::Size, operands) => self.size_of_view(&operands[0]),
            ExprKind::Builtin(Builtin::Index, operands) => self.element_of_view(operands, expr.span),
            ExprKind::Builtin(Builtin::Member, operands) => self.member_of_range(operands, expr.span),
            ExprKind::Reduce(..) => return self.flatten(expr),
            _ => None,
        };
        if let Some(simpler) = simpler {
            *expr = simpler;
        }
    }

    /// Leaves `loops` as it is inside the generators. Those of the rows of a `grid` gain no names.
    fn generators(&mut self, generators: &mut Vec<Generator>, grid: bool) {
        for mut generator in std::mem::take(generators) {
            generator.for_each_expr_mut(|expr| self.expr(expr));
            let is_loop = matches!(generator, Generator::Range { .. } | Generator::Each(..));
            match generator {
                Generator::Each(var, source) => generators.extend(self.fuse(var, source, grid)),
                generator => generators.push(generator),
            }
            self.loops += u32::from(is_loop);
        }
    }
}

/// Moves an expression out of what is about to be replaced.
fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, build::truth(false, expr.span))
}
