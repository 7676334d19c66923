//! Checks that a program keeps the promises of core. It runs in debug builds.
//!
//! It checks that each variable is bound once and read only in its scope, that each definition is used only within
//! its anchor, that the members of a system share an anchor, and that all types agree exactly. It does not check that
//! an anchor is the innermost possible, or which definitions are marked as recursive.

use crystal_core::*;
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::with_stack;

/// What is wrong, and in which definition.
pub fn verify(program: &Program) -> Result<(), String> {
    let mut verifier = Verifier { program, outer: FxHashMap::default(), reads: Vec::new(), place: "" };
    let inputs = program.inputs.iter().try_fold(None, |scope, &input| verifier.bind(input, scope))?;
    for output in &program.outputs {
        verifier.place = &output.name;
        verifier.expr(&output.value, inputs)?;
    }
    for def in &program.defs {
        verifier.place = &def.name;
        verifier.def(def, def.anchor.or(inputs))?;
    }
    for &(var, scope, place) in &verifier.reads {
        let mut visible =
            std::iter::successors(scope, |var| verifier.outer.get(var).copied().flatten()).take(program.vars.len());
        if !visible.any(|visible| visible == var) {
            return Err(format!("in `{place}`: {var:?} is out of scope"));
        }
    }
    Ok(())
}

/// The innermost variable.
type Scope = Option<Var>;

struct Verifier<'a> {
    program: &'a Program,
    /// The scope in which each variable is bound.
    outer: FxHashMap<Var, Scope>,
    /// The variables that must be visible, each with the scope and the definition that needs it.
    reads: Vec<(Var, Scope, &'a str)>,
    place: &'a str,
}

impl Verifier<'_> {
    fn require(&self, holds: bool, promise: &str) -> Result<(), String> {
        if holds { Ok(()) } else { Err(format!("in `{}`: {promise}", self.place)) }
    }

    fn bind(&mut self, var: Var, scope: Scope) -> Result<Scope, String> {
        let is_new = self.outer.insert(var, scope).is_none();
        self.require(is_new, "a variable must be bound once").map(|()| Some(var))
    }

    fn typed(&mut self, expr: &Expr, ty: &Type, scope: Scope) -> Result<(), String> {
        if expr.ty != *ty {
            return self.require(false, &format!("{ty} is wanted at {:?}, not {}", expr.span, expr.ty));
        }
        self.expr(expr, scope)
    }

    fn def(&mut self, def: &Def, outer: Scope) -> Result<(), String> {
        let scope = def.params.iter().try_fold(outer, |scope, &param| self.bind(param, scope))?;
        match &def.kind {
            DefKind::Function { .. } => {}
            DefKind::Constant => self.require(def.params.is_empty(), "a constant has no parameters")?,
            DefKind::Equation(equation) => {
                let first = &self.program[self.program[equation.system].equations[0]];
                self.require(first.anchor == def.anchor, "a system has one anchor")?;
                equation.domain.iter().try_for_each(|domain| self.typed(domain, &Type::Bool, scope))?;
                if let Start::Default(start) | Start::From(start) = &equation.start {
                    self.typed(start, &def.body.ty, scope)?;
                }
            }
        }
        self.expr(&def.body, scope)
    }

    fn expr(&mut self, expr: &Expr, scope: Scope) -> Result<(), String> {
        let ty = with_stack(|| self.type_of(expr, scope))?;
        match ty {
            Some(ty) if ty == expr.ty => Ok(()),
            _ => self.require(false, &format!("the expression at {:?} is no {}", expr.span, expr.ty)),
        }
    }

    fn all<'e>(&mut self, exprs: &'e [Expr], scope: Scope) -> Result<Vec<&'e Type>, String> {
        exprs.iter().map(|expr| self.expr(expr, scope).map(|()| &expr.ty)).collect()
    }

    /// `None` if the operands do not fit.
    fn type_of(&mut self, expr: &Expr, scope: Scope) -> Result<Option<Type>, String> {
        let (program, own) = (self.program, &expr.ty);
        Ok(match &expr.kind {
            ExprKind::Scalar(scalar) => Some(scalar.ty()),
            ExprKind::Var(var) => {
                self.reads.push((*var, scope, self.place));
                Some(program[*var].ty.clone())
            }
            ExprKind::Prim(prim, operands) => prim_type(*prim, &self.all(operands, scope)?),
            ExprKind::Builtin(builtin, operands) => builtin_type(*builtin, &self.all(operands, scope)?),
            ExprKind::If(condition, then, otherwise) => {
                self.typed(condition, &Type::Bool, scope)?;
                self.typed(then, own, scope)?;
                self.typed(otherwise, own, scope).map(|()| Some(own.clone()))?
            }
            ExprKind::Let(var, value, body) => {
                self.typed(value, &program[*var].ty, scope)?;
                let scope = self.bind(*var, scope)?;
                self.expr(body, scope).map(|()| Some(body.ty.clone()))?
            }
            ExprKind::Call(def, arguments) => {
                let def = &program[*def];
                self.reads.extend(def.anchor.map(|anchor| (anchor, scope, self.place)));
                let fits =
                    self.all(arguments, scope)?.into_iter().eq(def.params.iter().map(|&param| &program[param].ty));
                fits.then(|| def.body.ty.clone())
            }
            ExprKind::Undefined(_, shown) => self.all(shown, scope).map(|_| Some(own.clone()))?,
            ExprKind::Record(fields) => Some(Type::record(self.all(fields, scope)?.into_iter().cloned())),
            ExprKind::Field(record, position) => {
                self.expr(record, scope)?;
                if let Type::Record(fields) = &record.ty { fields.get(*position).cloned() } else { None }
            }
            ExprKind::Tuple(elements) => {
                let types = self.all(elements, scope)?;
                own.element().filter(|element| types.iter().all(|ty| ty == element)).cloned().map(Type::tuple)
            }
            ExprKind::Comprehension(generators, element) => {
                let scope = self.generators(generators, false, scope)?;
                self.expr(element, scope).map(|()| Some(Type::tuple(element.ty.clone())))?
            }
            ExprKind::Reduce(fold, operand, empty) => {
                let ty = self.fold(fold, scope)?;
                self.expr(operand, scope)?;
                self.typed(empty, ty, scope)?;
                operand.ty.element().filter(|&element| element == ty).cloned()
            }
            ExprKind::Scan(fold, operand) => {
                let ty = Type::tuple(self.fold(fold, scope)?.clone());
                self.typed(operand, &ty, scope).map(|()| Some(ty))?
            }
            ExprKind::Beta(beta) => self.beta(beta, scope)?,
            ExprKind::Search { generators, found, otherwise } => {
                let inner = self.generators(generators, true, scope)?;
                self.typed(found, own, inner)?;
                self.typed(otherwise, own, scope).map(|()| Some(own.clone()))?
            }
        })
    }

    fn beta(&mut self, beta: &Beta, scope: Scope) -> Result<Option<Type>, String> {
        let result = self.fold(&beta.fold, scope)?;
        self.expr(&beta.keys, scope)?;
        self.typed(&beta.values, &Type::tuple(result.clone()), scope)?;
        let Type::Tuple(key) = &beta.keys.ty else { return Ok(None) };
        Ok(Some(Type::tuple(match &beta.form {
            BetaForm::Sparse => Type::record([(**key).clone(), result.clone()]),
            BetaForm::Census => result.clone(),
            BetaForm::Dense { count, empty } => {
                self.require(**key == Type::Int, "the keys of a dense beta are ints")?;
                self.typed(count, &Type::Int, scope)?;
                self.typed(empty, result, scope).map(|()| result.clone())?
            }
        })))
    }

    fn fold<'f>(&mut self, fold: &'f Fold, scope: Scope) -> Result<&'f Type, String> {
        let operands = [fold.left, fold.right];
        self.require(operands.iter().all(|&var| self.program[var].ty == fold.body.ty), "a fold has one type")?;
        let scope = operands.into_iter().try_fold(scope, |scope, var| self.bind(var, scope))?;
        self.expr(&fold.body, scope).map(|()| &fold.body.ty)
    }

    fn generators(&mut self, generators: &[Generator], searches: bool, scope: Scope) -> Result<Scope, String> {
        let program = self.program;
        generators.iter().try_fold(scope, |scope, generator| match generator {
            Generator::Range { index, low, high, down } => {
                self.require(high.is_some() || searches && !down, "only a search upwards is unbounded")?;
                self.require(program[*index].ty == Type::Int, "a range binds an int")?;
                std::iter::once(low).chain(high).try_for_each(|end| self.typed(&end.value, &Type::Int, scope))?;
                self.bind(*index, scope)
            }
            Generator::Each(var, source) => {
                self.require(source.ty.element() == Some(&program[*var].ty), "an index has its source's element type")?;
                self.expr(source, scope).and_then(|()| self.bind(*var, scope))
            }
            Generator::Let(var, value) => {
                self.typed(value, &program[*var].ty, scope).and_then(|()| self.bind(*var, scope))
            }
            Generator::Filter(condition) => self.typed(condition, &Type::Bool, scope).map(|()| scope),
        })
    }
}

fn prim_type(prim: Prim, operands: &[&Type]) -> Option<Type> {
    use Prim::*;
    let ty = *operands.first().filter(|&first| operands.iter().all(|other| other == first))?;
    let fits = match prim {
        Add | Subtract | Multiply | Negate | Abs | Mod | Power => matches!(ty, Type::Int | Type::Float),
        Divide | Elementary(_) | Floor | Ceil | Round => *ty == Type::Float,
        Div | MultiplyMod | PowerMod | Popcount | Log | ToFloat | Chr | Random => *ty == Type::Int,
        Min | Max | Compare(_) => ty.is_scalar(),
        Not => *ty == Type::Bool,
        And | Or | Xor => matches!(ty, Type::Bool | Type::Int),
        ToInt => matches!(ty, Type::Bool | Type::Char),
    };
    fits.then(|| prim.result_type(ty))
}

fn builtin_type(builtin: Builtin, operands: &[&Type]) -> Option<Type> {
    use Builtin::*;
    match (builtin, operands) {
        (Size, [all]) => all.element().map(|_| Type::Int),
        (Index, [Type::Tuple(element), Type::Int]) => Some((**element).clone()),
        (Compare(_), [a, b]) if a == b && !a.is_scalar() => Some(Type::Bool),
        (Order, [a, b]) if a == b => Some(Type::Int),
        (Member, [item, all]) if all.element() == Some(item) => Some(Type::Bool),
        (Concat, [a @ Type::Tuple(_), b]) | (Union | Intersect | Minus, [a @ Type::Set(_), b]) if a == b => {
            Some((*a).clone())
        }
        (ToSet, [Type::Tuple(element)]) => Some(Type::Set(element.clone())),
        (Sorted, [all]) => all.element().cloned().map(Type::tuple),
        (Update, [all @ Type::Tuple(element), Type::Int, item]) if **element == **item => Some((*all).clone()),
        _ => None,
    }
}
