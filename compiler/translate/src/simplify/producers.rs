//! Fuses the producer of a tuple or set into its consumers.
//!
//! A producer with one consumer moves there. A *view*, whose elements cost no more to compute than to store and load,
//! is copied to each: a range, a shifted or zipped tuple, or a tuple with a few elements put before or after it.

use crystal_core::{Builtin, Comparison, End, Expr, ExprKind, Generator, Prim, Var, build};
use crystal_source::Span;
use crystal_value::Type;

use super::{MANY, Simplifier};

/// The most nodes in a view, with those of the views that it reads.
const VIEW_NODES: u32 = 40;

enum View<'a> {
    Range { index: Var, low: &'a End, high: &'a End, element: &'a Expr },
    Padded(&'a Expr, &'a Expr),
}

impl<'a> Simplifier<'a> {
    /// The definition of a constant, if it is a view that takes no more than the `budget` of nodes.
    fn view(&self, name: &Expr, budget: &mut u32) -> Option<View<'a>> {
        let ExprKind::Call(def, _) = name.kind else { return None };
        let body = self.is_constant(name).then(|| &self.source[def].body)?;
        let (tuple, is_set) = match &body.kind {
            ExprKind::Builtin(Builtin::ToSet, operands) => (&operands[0], true),
            _ => (body, false),
        };
        let (view, parts) = match &tuple.kind {
            ExprKind::Comprehension(generators, element) => {
                let [Generator::Range { index, low, high: Some(high), down: false }] = &generators[..] else {
                    return None;
                };
                let view = View::Range { index: *index, low, high, element };
                (Some(view).filter(|view| !is_set || view.is_plain_range())?, vec![&low.value, &high.value, element])
            }
            ExprKind::Builtin(Builtin::Concat, parts)
                if !is_set && parts.iter().any(|part| matches!(part.kind, ExprKind::Tuple(_))) =>
            {
                (View::Padded(&parts[0], &parts[1]), parts.iter().collect())
            }
            _ => return None,
        };
        let is_flat = body.ty.element()?.leaves().iter().all(Type::is_scalar) && *body.ty.element()? != Type::Never;
        (is_flat && parts.into_iter().all(|part| self.is_cheap(part, budget))).then_some(view)
    }

    fn is_cheap(&self, expr: &Expr, budget: &mut u32) -> bool {
        let Some(rest) = budget.checked_sub(1) else { return false };
        *budget = rest;
        let mut is_cheap = match &expr.kind {
            ExprKind::Scalar(_) | ExprKind::Var(_) | ExprKind::Field(..) | ExprKind::Record(_) => true,
            ExprKind::Prim(prim, _) => matches!(prim, Prim::Add | Prim::Subtract | Prim::ToInt),
            ExprKind::Builtin(Builtin::Size, _) => true,
            // A gather is worth doing once.
            ExprKind::Builtin(Builtin::Index, operands) => !fetches(&operands[1]),
            ExprKind::Tuple(elements) => elements.len() == 1,
            ExprKind::Call(def, _) if self.is_constant(expr) => {
                // If it turns out to be no view, what was spent on finding out bounds the search.
                self.view(expr, budget);
                self.source[*def].anchor.is_none() && *budget > 0
            }
            _ => false,
        };
        expr.for_each_child(|child| is_cheap = is_cheap && self.is_cheap(child, budget));
        is_cheap
    }

    fn ends(&mut self, low: &End, high: &End) -> Option<[End; 2]> {
        let mut copy = |end: &End| Some(End { value: self.copy(&end.value, &[])?, strict: end.strict });
        Some([copy(low)?, copy(high)?])
    }

    /// The generators that bind `var` to each element of `source`. For the rows of a `grid` they are just one.
    pub(super) fn fuse(&mut self, var: Var, source: Expr, grid: bool) -> Vec<Generator> {
        if let Some(generators) = self.walk_view(var, &source, grid) {
            return generators;
        }
        let source = match source.kind {
            ExprKind::Call(def, _)
                if !grid
                    && self.is_constant(&source)
                    && (self.loops, self.in_copy, self.summary.uses(def)) == (0, false, 1)
                    && matches!(self.source[def].body.kind, ExprKind::Comprehension(..)) =>
            {
                let mut producer = self.source[def].body.clone();
                self.expr(&mut producer);
                producer
            }
            _ => source,
        };
        // In a loop, an equality filter can sort a whole tuple into buckets, but not a nest of generators.
        let fits = |generators: &[Generator], element: &Expr| {
            !grid && (self.loops == 0 || generators.len() == 1) && element.ty == self.vars[var.0 as usize].ty
        };
        match source.kind {
            ExprKind::Comprehension(mut generators, element) if fits(&generators, &element) => {
                generators.push(Generator::Let(var, *element));
                generators
            }
            _ => vec![Generator::Each(var, source)],
        }
    }

    fn walk_view(&mut self, var: Var, source: &Expr, grid: bool) -> Option<Vec<Generator>> {
        let view = self.view(source, &mut { VIEW_NODES })?;
        let View::Range { index, low, high, element } = view else { return None };
        let [low, high] = self.ends(low, high)?;
        if view.is_plain_range() {
            return Some(vec![Generator::Range { index: var, low, high: Some(high), down: false }]);
        }
        let (own, place) = (!grid).then(|| self.index_like(index, &low.value))?;
        self.loops += 1;
        let element = self.copy(element, &[(index, place)]);
        self.loops -= 1;
        Some(vec![Generator::Range { index: own, low, high: Some(high), down: false }, Generator::Let(var, element?)])
    }

    /// The view that a tuple is, if each of its elements is read about once here, or costs nothing.
    fn indexed_view(&self, name: &Expr) -> Option<View<'a>> {
        self.view(name, &mut { VIEW_NODES }).filter(|view| self.loops < MANY || view.is_plain_range())
    }

    pub(super) fn size_of_view(&mut self, name: &Expr) -> Option<Expr> {
        let span = name.span;
        match self.indexed_view(name)? {
            View::Range { low, high, .. } => {
                let [low, high] = self.ends(low, high)?;
                let gap = build::prim(Prim::Subtract, vec![high.value, low.value], span);
                let size = add(gap, 1 - i64::from(low.strict) - i64::from(high.strict));
                Some(build::prim(Prim::Max, vec![size, build::int(0, span)], span))
            }
            View::Padded(front, back) => {
                Some(build::prim(Prim::Add, vec![self.size_of(front)?, self.size_of(back)?], span))
            }
        }
    }

    fn size_of(&mut self, part: &Expr) -> Option<Expr> {
        self.copy(&build::size(part.clone(), part.span), &[])
    }

    pub(super) fn element_of_view(&mut self, operands: &[Expr], span: Span) -> Option<Expr> {
        let view = self.indexed_view(&operands[0]).filter(|_| operands[1].ty == Type::Int)?;
        let mut lets = build::Lets::new();
        let position = self.share(operands[1].clone(), &mut lets);
        let value = match view {
            View::Range { index, low, element, .. } => {
                let first = add(self.copy(&low.value, &[])?, low.strict.into());
                let mut inner = build::Lets::new();
                let place = self.share(build::prim(Prim::Add, vec![first, position.clone()], span), &mut inner);
                let element = build::within(inner, self.copy(element, &[(index, place)])?);
                let below = build::compare(position.clone(), Comparison::Less, self.size_of_view(&operands[0])?, span);
                let above = build::compare(build::int(0, span), Comparison::LessEqual, position, span);
                [below, above].into_iter().fold(element, |value, inside| {
                    let outside = build::unreachable(value.ty.clone(), span);
                    build::choose(inside, value, outside, span)
                })
            }
            View::Padded(front, back) => {
                let size = self.size_of(front)?;
                let size = self.share(size, &mut lets);
                let in_front = build::compare(position.clone(), Comparison::Less, size.clone(), span);
                let beyond = build::prim(Prim::Subtract, vec![position.clone(), size], span);
                let [front, back] = [(front, position), (back, beyond)].map(|(part, position)| {
                    self.copy(&build::builtin(Builtin::Index, vec![part.clone(), position], span), &[])
                });
                build::choose(in_front, front?, back?, span)
            }
        };
        Some(build::within(lets, value))
    }

    pub(super) fn member_of_range(&mut self, operands: &[Expr], span: Span) -> Option<Expr> {
        let view = self.view(&operands[1], &mut { VIEW_NODES }).filter(View::is_plain_range)?;
        let (View::Range { low, high, .. }, Type::Int) = (view, &operands[0].ty) else { return None };
        let ([low, high], mut lets) = (self.ends(low, high)?, build::Lets::new());
        let value = self.share(operands[0].clone(), &mut lets);
        let comparison = |strict| if strict { Comparison::Less } else { Comparison::LessEqual };
        let above = build::compare(low.value, comparison(low.strict), value.clone(), span);
        let below = build::compare(value, comparison(high.strict), high.value, span);
        Some(build::within(lets, build::and(above, below, span)))
    }
}

impl View<'_> {
    /// Whether its elements are its indices.
    fn is_plain_range(&self) -> bool {
        matches!(self, View::Range { index, element, .. } if matches!(element.kind, ExprKind::Var(var) if var == *index))
    }
}

fn fetches(expr: &Expr) -> bool {
    let mut found = matches!(expr.kind, ExprKind::Builtin(Builtin::Index, _));
    expr.for_each_child(|child| found = found || fetches(child));
    found
}

fn add(int: Expr, constant: i64) -> Expr {
    let span = int.span;
    if constant == 0 { int } else { build::prim(Prim::Add, vec![int, build::int(constant, span)], span) }
}
