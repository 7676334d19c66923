//! Expressions, calls and generators.

use crystal_core::{Cause, DefId, DefKind, End, Expr, ExprKind, Generator, Prim, Var};
use crystal_source::Span;

use crate::datum::Datum;
use crate::environment::Environment;
use crate::stop::{Outcome, Step, Stop};
use crate::{Interpreter, prim};

/// Takes one binding of all the generators, and may end the iteration with a value.
type Visit<'a> = dyn FnMut(&Environment) -> Outcome<Option<Datum>> + 'a;

impl Interpreter<'_> {
    pub(crate) fn eval(&self, expr: &Expr, env: &Environment) -> Outcome {
        self.memory.step(|| match &expr.kind {
            ExprKind::Scalar(scalar) => Ok(Datum::from(*scalar)),
            ExprKind::Var(var) => Ok(env.find(*var).0.clone()),
            ExprKind::Prim(prim, operands) => self.prim(*prim, operands, expr.span, env),
            ExprKind::Builtin(builtin, operands) => self.builtin(*builtin, &self.eval_all(operands, env)?, expr.span),
            ExprKind::If(condition, then, otherwise) => {
                self.eval(if self.eval(condition, env)?.bool() { then } else { otherwise }, env)
            }
            ExprKind::Let(var, value, body) => self.eval(body, &env.bind(*var, self.eval(value, env)?)),
            ExprKind::Call(def, arguments) => self.call(*def, self.eval_all(arguments, env)?, expr.span, env),
            ExprKind::Undefined(cause, operands) => {
                Err(undefined(cause.clone(), expr.span, operands, &self.eval_all(operands, env)?))
            }
            ExprKind::Record(items) | ExprKind::Tuple(items) => self.eval_all(items, env).map(Datum::tuple),
            ExprKind::Field(record, position) => Ok(self.eval(record, env)?.items()[*position].clone()),
            ExprKind::Comprehension(generators, element) => self.comprehension(generators, element, expr.span, env),
            ExprKind::Reduce(fold, operand, empty) => match self.eval(operand, env)?.items() {
                [] => self.eval(empty, env),
                items => self.reduce(fold, items, expr.span, env),
            },
            ExprKind::Scan(fold, operand) => self.scan(fold, self.eval(operand, env)?.items(), env),
            ExprKind::Beta(beta) => self.beta(beta, expr.span, env),
            ExprKind::Search { generators, found, otherwise } => {
                let found = self.generate(generators, 0, expr.span, env, &mut |env| self.eval(found, env).map(Some))?;
                found.map_or_else(|| self.eval(otherwise, env), Ok)
            }
        })
    }

    fn eval_all(&self, exprs: &[Expr], env: &Environment) -> Outcome<Vec<Datum>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            values.push(self.eval(expr, env)?);
        }
        Ok(values)
    }

    fn prim(&self, prim: Prim, operands: &[Expr], span: Span, env: &Environment) -> Outcome {
        let values = self.eval_all(operands, env)?;
        prim::apply(prim, &values).ok_or_else(|| undefined(Cause::Prim(prim), span, operands, &values))
    }

    fn call(&self, def: DefId, arguments: Vec<Datum>, span: Span, env: &Environment) -> Outcome {
        let definition = &self.program[def];
        let scope = definition.anchor.map_or(&self.root, |anchor| env.find(anchor).1);
        match &definition.kind {
            DefKind::Function { .. } => self
                .eval(&definition.body, &scope.bind_all(&definition.params, &arguments))
                .map_err(|stop| stop.within(Step::Call(def, arguments, span))),
            DefKind::Constant | DefKind::Equation(_) => self.read_element(def, arguments, span, scope),
        }
    }

    fn comprehension(&self, generators: &[Generator], element: &Expr, span: Span, env: &Environment) -> Outcome {
        let mut items = Vec::new();
        self.generate(generators, 0, span, env, &mut |env| {
            self.memory.push(&mut items, self.eval(element, env)?).map(|()| None)
        })?;
        Ok(Datum::tuple(items))
    }

    /// Visits every binding of the generators, of which `env` has bound the first `done`.
    fn generate(
        &self,
        generators: &[Generator],
        done: usize,
        span: Span,
        env: &Environment,
        visit: &mut Visit<'_>,
    ) -> Outcome<Option<Datum>> {
        let traced = |stop| self.with_indices(stop, &generators[..done], span, env);
        let Some(generator) = generators.get(done) else { return visit(env).map_err(traced) };
        let eval = |expr| self.eval(expr, env).map_err(traced);
        let mut rest = |env: &Environment| self.memory.step(|| self.generate(generators, done + 1, span, env, visit));
        let mut each = |var: Var, values: &mut dyn Iterator<Item = Datum>| {
            values.map(|value| rest(&env.bind(var, value))).find_map(Result::transpose).transpose()
        };
        match generator {
            Generator::Range { index, low, high, down } => {
                let inwards = |end: &End, value: Datum, by: i64| value.int().checked_add(i64::from(end.strict) * by);
                let low = inwards(low, eval(&low.value)?, 1);
                let high = match high {
                    Some(high) => inwards(high, eval(&high.value)?, -1),
                    None => Some(i64::MAX),
                };
                let (Some(low), Some(high)) = (low, high) else { return Ok(None) };
                let mut indices = (low..=high).map(Datum::Int);
                if *down { each(*index, &mut indices.rev()) } else { each(*index, &mut indices) }
            }
            Generator::Each(var, items) => each(*var, &mut eval(items)?.items().iter().cloned()),
            Generator::Let(var, value) => each(*var, &mut std::iter::once(eval(value)?)),
            Generator::Filter(condition) if eval(condition)?.bool() => rest(env),
            Generator::Filter(_) => Ok(None),
        }
    }

    fn with_indices(&self, stop: Stop, bound: &[Generator], span: Span, env: &Environment) -> Stop {
        let vars = bound.iter().filter_map(|generator| match generator {
            Generator::Range { index: var, .. } | Generator::Each(var, _) | Generator::Let(var, _) => Some(*var),
            Generator::Filter(_) => None,
        });
        let named = vars.filter(|&var| self.program[var].name.is_some());
        let bindings: Vec<_> = named.map(|var| (var, env.find(var).0.clone())).collect();
        if bindings.is_empty() { stop } else { stop.within(Step::Indices(bindings, span)) }
    }
}

fn undefined(cause: Cause, span: Span, operands: &[Expr], values: &[Datum]) -> Stop {
    Stop::undefined(cause, span, values.iter().zip(operands).map(|(value, expr)| value.export(&expr.ty)).collect())
}
