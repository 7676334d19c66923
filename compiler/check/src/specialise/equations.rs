//! The two readings of an `over`: as a test of an equation's arguments, and as the generators of its `table`.

use crystal_core::{Comparison, Expr, ExprKind, Generator, Var};
use crystal_source::{Diagnostic, Span};
use crystal_syntax::ast::{self, Chain, Pattern};
use crystal_value::Type;

use super::Specialiser;
use super::calls::{Function, Operand};
use super::generators::{Generated, Reach};
use super::instances::Source;
use super::patterns::{Lengths, checked, split};
use super::scope::Scope;
use crate::names::{DefinitionId, Local};
use crate::types::{describe, element, has_float_for_int, join};
use crate::{Checked, build, with_stack};

/// The test so far of whether an equation's parameters are an index of its domain.
struct Test {
    conditions: Vec<Expr>,
    /// Each parameter with the type that the domain gives it.
    params: Vec<(Var, Type)>,
    call: Span,
}

impl Test {
    /// Notes that a value made of parameters is compared at this type.
    fn widen(&mut self, value: &Expr, ty: &Type) {
        match (&value.kind, ty) {
            (ExprKind::Var(var), _) => {
                for (_, own) in self.params.iter_mut().filter(|(param, _)| param == var) {
                    *own = join(own, ty).unwrap_or_else(|| own.clone());
                }
            }
            (ExprKind::Record(parts), Type::Record(types)) => {
                parts.iter().zip(types.iter()).for_each(|(part, ty)| self.widen(part, ty));
            }
            (ExprKind::Record(parts), Type::Tuple(ty)) => parts.iter().for_each(|part| self.widen(part, ty)),
            (ExprKind::Field(whole, position), _) => {
                let Type::Record(fields) = &whole.ty else { return };
                let mut fields = fields.to_vec();
                fields[*position] = ty.clone();
                self.widen(whole, &Type::record(fields));
            }
            _ => {}
        }
    }
}

impl Specialiser<'_> {
    /// The test of an instance's parameters. If the domain gives them wider types, then instead the call of the
    /// instance with those, so that an equation has one table however its indices are written.
    pub(super) fn over(
        &mut self,
        over: &ast::Generators,
        params: &[Var],
        source: &Source,
    ) -> Checked<Result<Expr, Expr>> {
        let given: Vec<_> = params.iter().map(|&param| (param, self.vars[param.0 as usize].ty.clone())).collect();
        let mut test = Test { conditions: Vec::new(), params: given.clone(), call: source.call };
        self.admits(over, source.scope, &mut test)?;
        if test.params == given {
            let all = test.conditions.into_iter().reduce(|all, next| build::and(all, next, over.span));
            return Ok(Ok(all.unwrap_or_else(|| build::truth(true, over.span))));
        }
        let widen = |((param, ty), (_, wider))| {
            Operand::Value(self.convert(Expr { kind: ExprKind::Var(param), ty, span: source.call }, &wider))
        };
        let arguments = given.into_iter().zip(test.params).map(widen).collect();
        self.instantiate(source.key.definition, source.key.home, arguments, source.call).map(Err)
    }

    /// Adds the conditions of generators whose indices are already bound in the scope.
    fn admits(&mut self, generators: &ast::Generators, scope: Scope, test: &mut Test) -> Checked<()> {
        for generator in &generators.list {
            let span = generator.span();
            self.spend(1, span)?;
            match generator {
                ast::Generator::Chain(chain) => self.between(chain, scope, test)?,
                ast::Generator::In(pattern, source) => {
                    let index = self.assemble(pattern, scope)?;
                    match self.names.domain_at(source.without_parentheses().span) {
                        Some(domain) => self.within_domain(domain, index, scope, test)?,
                        None => {
                            let all = self.expr(source, scope);
                            self.among(index, all, test)?;
                        }
                    }
                }
                ast::Generator::Named(_) => {
                    let indices =
                        self.names.bound_through[&span].iter().map(|&local| self.index_at(local, scope, span));
                    let mut indices = indices.collect::<Checked<Vec<_>>>()?;
                    let index = if indices.len() == 1 { indices.remove(0) } else { build::record(indices, span) };
                    match self.names.domain_at(span) {
                        Some(domain) => self.within_domain(domain, index, scope, test)?,
                        None => {
                            let all = self.name(span, scope)?.into_value()?;
                            self.among(index, all, test)?;
                        }
                    }
                }
                ast::Generator::Value(..) => unreachable!("neither an `over` nor a domain names a value"),
            }
        }
        test.conditions.extend(generators.filter.iter().map(|filter| self.test(filter, scope)));
        Ok(())
    }

    fn between(&mut self, chain: &Chain, scope: Scope, test: &mut Test) -> Checked<()> {
        let [from, to] = self.ends(chain, true, scope)?;
        let mut terms = vec![from];
        for name in &chain.names {
            let index = self.index_at(self.names.binders[&name.span], scope, name.span)?;
            test.widen(&index, &Type::Int);
            let found = format!("`{}` is given {}", name.text, describe(&index.ty));
            let index = self.integer(index, "this index of the equation must be an int");
            terms.push(Some(index.map_err(|error| error.at(test.call, found).label(name.span, "a chain binds ints"))?));
        }
        terms.push(to);
        for (position, &strict) in chain.strict.iter().enumerate() {
            let next =
                if position < chain.names.len() { terms[position + 1].clone() } else { terms[position + 1].take() };
            let (Some(left), Some(right)) = (terms[position].take(), next) else { continue };
            let (low, high) = if chain.down { (right, left) } else { (left, right) };
            let comparison = if strict { Comparison::Less } else { Comparison::LessEqual };
            test.conditions.push(build::compare(low, comparison, high, chain.span()));
        }
        Ok(())
    }

    fn among(&mut self, index: Expr, all: Expr, test: &mut Test) -> Checked<()> {
        let span = all.span;
        test.widen(&index, &self.member_type(&index, &all)?);
        if element(&all.ty).is_some_and(|member| has_float_for_int(&index.ty, &member)) {
            return Err(Diagnostic::new("this index of the equation cannot be a float")
                .at(test.call, format!("it is given {}", describe(&index.ty)))
                .label(span, format!("this is {}", describe(&all.ty)))
                .help("`floor`, `ceil` and `round` give ints")
                .into());
        }
        test.conditions.push(self.member(index, all, span)?);
        Ok(())
    }

    /// `index` is the domain's one index, or a tuple of its several.
    fn within_domain(&mut self, domain: DefinitionId, index: Expr, scope: Scope, test: &mut Test) -> Checked<()> {
        let (locals, span) = (self.names[domain].indices.as_deref().unwrap_or_default(), index.span);
        let mut lengths = Lengths::new();
        let indices = if locals.len() == 1 { vec![index] } else { split(index, locals.len(), span, &mut lengths)? };
        test.conditions.extend((!lengths.is_empty()).then(|| checked(&lengths, build::truth(true, span))));
        let (generators, scope) = self.open_domain(domain, scope);
        let bind = |scope, (&local, index)| self.bind(local, Operand::Value(index), scope);
        let scope = locals.iter().zip(indices).fold(scope, bind);
        with_stack(|| self.admits(generators, scope, test))
    }

    fn index_at(&self, local: Local, scope: Scope, span: Span) -> Checked<Expr> {
        self.local(local, scope, span)?.into_value()
    }

    /// The value that a pattern of bound names spells.
    fn assemble(&self, pattern: &Pattern, scope: Scope) -> Checked<Expr> {
        match pattern {
            Pattern::Name(name) => self.index_at(self.names.binders[&name.span], scope, name.span),
            Pattern::Tuple(parts, span) => {
                Ok(build::record(parts.iter().map(|part| self.assemble(part, scope)).collect::<Checked<_>>()?, *span))
            }
            Pattern::Ignore(span) => Err(Diagnostic::new("every part of an equation's index needs a name")
                .at(*span, "")
                .help("run over just the parts that you want, as in `u in {u | [u, _] in E}`")
                .into()),
        }
    }

    /// One comprehension inside another for each generator.
    pub(super) fn table(&mut self, equation: Function, span: Span) -> Checked<Expr> {
        let (Function::Named(_, home), Some((id, written @ ast::Definition { over: Some(over), .. }))) =
            (equation, self.written(equation))
        else {
            return Err(Diagnostic::new(format!("`{}` has no domain for `table` to list", self.name_of(equation)))
                .at(span, "")
                .help("give the equation an `over`, or write a comprehension")
                .into());
        };
        let mut generated = Generated { reach: Reach::Tight, ..Generated::new(self.open_where(id, None, home)) };
        for generator in &over.list {
            self.generator(generator, &mut generated).map_err(|error| error.label(span, "in this table"))?;
            // The `where` sees the indices so far.
            generated.scope = self.open_where(id, None, generated.scope);
        }
        self.filter(over, &mut generated);
        let arguments =
            written.params.iter().flatten().map(|param| self.assemble(param, generated.scope).map(Operand::Value));
        let mut table = self.apply(equation, arguments.collect::<Checked<_>>()?, span)?;

        let (mut generators, is_walk) =
            (generated.list, |g: &Generator| matches!(g, Generator::Range { .. } | Generator::Each(..)));
        while let Some(last) = generators.iter().rposition(is_walk) {
            let start = if generators[..last].iter().any(is_walk) { last } else { 0 };
            table = build::comprehension(generators.split_off(start), table, span);
        }
        Ok(table)
    }
}
