//! Generators that list their indices. A named domain is expanded at each use.

use crystal_core::{Cause, Comparison, End, Expr, Generator, Prim};
use crystal_source::{Diagnostic, Span};
use crystal_syntax::ast::{self, Chain, Pattern};
use crystal_value::Type;

use super::Specialiser;
use super::calls::Operand;
use super::convert::element_of;
use super::patterns::{Lengths, checked, split};
use super::scope::Scope;
use crate::build::{self, Lets};
use crate::names::{DefinitionId, Local, names_in};
use crate::{Checked, with_stack};

/// The greatest float that is an int.
const LAST_WHOLE_FLOAT: f64 = 9_223_372_036_854_774_784.0;

/// The translation so far of a list of generators.
pub struct Generated {
    pub list: Vec<Generator>,
    pub scope: Scope,
    /// The value of each index that has a name.
    pub indices: Vec<Expr>,
    pub reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Finite,
    /// A chain may run to `inf`.
    Unbounded,
    /// Each index of a chain stops where the later ones would have no value left.
    Tight,
}

impl Generated {
    pub fn new(scope: Scope) -> Generated {
        Generated { list: Vec::new(), scope, indices: Vec::new(), reach: Reach::Finite }
    }
}

impl<'a> Specialiser<'a> {
    pub(super) fn generators(
        &mut self,
        generators: &ast::Generators,
        unbounded: bool,
        scope: Scope,
    ) -> Checked<Generated> {
        let reach = if unbounded { Reach::Unbounded } else { Reach::Finite };
        let mut generated = Generated { reach, ..Generated::new(scope) };
        self.extend(generators, &mut generated)?;
        Ok(generated)
    }

    fn extend(&mut self, generators: &ast::Generators, generated: &mut Generated) -> Checked<()> {
        generators.list.iter().try_for_each(|generator| self.generator(generator, generated))?;
        self.filter(generators, generated);
        Ok(())
    }

    pub(super) fn filter(&mut self, generators: &ast::Generators, generated: &mut Generated) {
        generated.list.extend(generators.filter.iter().map(|p| Generator::Filter(self.test(p, generated.scope))));
    }

    pub(super) fn generator(&mut self, generator: &ast::Generator, generated: &mut Generated) -> Checked<()> {
        let span = generator.span();
        self.spend(1, span)?;
        match generator {
            ast::Generator::Chain(chain) => self.chain(chain, generated),
            ast::Generator::Value(pattern, value) => {
                let value = self.expr(value, generated.scope);
                let (var, place) = self.var(Some(pattern.to_string()), value.ty.clone(), pattern.span());
                generated.list.push(Generator::Let(var, value));
                self.match_element(pattern, place, generated)
            }
            ast::Generator::In(pattern, source) => {
                let element = match self.names.domain_at(source.without_parentheses().span) {
                    Some(domain) => {
                        let indices = self.expand(domain, generated)?;
                        self.one_index(indices, span)?
                    }
                    None => {
                        let source = self.expr(source, generated.scope);
                        self.each(pattern.to_string(), source, generated)?
                    }
                };
                self.match_element(pattern, element, generated)?;
                for name in names_in([pattern]) {
                    let index = self.local(self.names.binders[&name.span], generated.scope, name.span)?;
                    generated.indices.extend(index.value());
                }
                Ok(())
            }
            ast::Generator::Named(name) => {
                let locals = &self.names.bound_through[&span];
                let indices = match self.names.domain_at(span) {
                    Some(domain) => self.expand(domain, generated)?,
                    None => {
                        let source = self.name(span, generated.scope)?.into_value()?;
                        let (element, mut lengths) =
                            (self.each(name.text.to_string(), source, generated)?, Lengths::new());
                        let parts = match locals.len() {
                            1 => vec![element],
                            length => split(element, length, span, &mut lengths)?,
                        };
                        self.check_lengths(&lengths, span, generated);
                        parts
                    }
                };
                locals.iter().zip(indices).for_each(|(&local, index)| self.add_index(local, index, generated));
                Ok(())
            }
        }
    }

    /// One index as itself, and several as a tuple.
    pub(super) fn one_index(&mut self, mut indices: Vec<Expr>, span: Span) -> Checked<Expr> {
        if indices.len() == 1 { Ok(indices.remove(0)) } else { self.written_tuple(indices, span) }
    }

    /// The generators of a domain, and the scope in which they stand.
    pub(super) fn open_domain(&mut self, domain: DefinitionId, scope: Scope) -> (&'a ast::Generators, Scope) {
        let key = (domain, self.home(domain, scope));
        let known = self.domain_scopes.get(&key).copied();
        let scope = known.unwrap_or_else(|| self.open_where(domain, None, key.1));
        self.domain_scopes.insert(key, scope);
        (self.names[domain].generators().expect("a domain is spelt as generators"), scope)
    }

    /// Adds the generators of a domain, and gives its indices.
    fn expand(&mut self, domain: DefinitionId, generated: &mut Generated) -> Checked<Vec<Expr>> {
        let (generators, scope) = self.open_domain(domain, generated.scope);
        let list = std::mem::take(&mut generated.list);
        let mut inner = Generated { list, reach: generated.reach, ..Generated::new(scope) };
        with_stack(|| self.extend(generators, &mut inner))?;
        generated.list = inner.list;
        Ok(inner.indices)
    }

    fn each(&mut self, name: String, source: Expr, generated: &mut Generated) -> Checked<Expr> {
        let element = element_of(&source, "a generator runs over a tuple, a set or a domain").map_err(|error| {
            if source.ty == Type::Int { error.help("to count, write `0 <= i < n`").into() } else { error }
        })?;
        let (var, place) = self.var(Some(name), element.clone(), source.span);
        generated.list.push(Generator::Each(var, self.sequence(source, &element)));
        Ok(place)
    }

    fn match_element(&mut self, pattern: &Pattern, element: Expr, generated: &mut Generated) -> Checked<()> {
        let mut lengths = Lengths::new();
        generated.scope = self.bind_pattern(pattern, Operand::Value(element), generated.scope, &mut lengths)?;
        self.check_lengths(&lengths, pattern.span(), generated);
        Ok(())
    }

    fn check_lengths(&mut self, lengths: &Lengths, span: Span, generated: &mut Generated) {
        if !lengths.is_empty() {
            let (unread, _) = self.var(None, Type::Bool, span);
            generated.list.push(Generator::Let(unread, checked(lengths, build::truth(true, span))));
        }
    }

    fn add_index(&mut self, local: Local, index: Expr, generated: &mut Generated) {
        generated.scope = self.bind(local, Operand::Value(index.clone()), generated.scope);
        generated.indices.push(index);
    }

    /// In `a <= p < q <= b`, `p` runs from `a` to `b`, and `q` from `p` to `b`.
    pub(super) fn chain(&mut self, chain: &Chain, generated: &mut Generated) -> Checked<()> {
        let (down, span) = (chain.down, chain.span());
        if let Some(end) = self.names.unbounded(chain).filter(|_| down || generated.reach != Reach::Unbounded) {
            let message = if down { "a chain cannot start from `inf`" } else { "`table` needs a finite domain" };
            return Err(Diagnostic::new(message).at(end, "").help("give it a finite end").into());
        }
        let [mut from, mut to] = self.ends(chain, generated.reach == Reach::Unbounded, generated.scope)?;
        if chain.names.len() > 1 {
            let mut lets = Lets::new();
            to = to.map(|to| self.share(to, &mut lets));
            generated.list.extend(lets.into_iter().map(|(var, value)| Generator::Let(var, value)));
        }
        let mut gaps = chain.strict.iter().filter(|&&strict| strict).count() as i64;
        for (position, (name, &strict)) in chain.names.iter().zip(&chain.strict).enumerate() {
            gaps -= i64::from(strict);
            let (index, place) = self.var(Some(name.text.to_string()), Type::Int, name.span);
            let start = End { value: from.replace(place.clone()).expect("a chain starts from an int"), strict };
            let last = if position + 1 == chain.names.len() { to.take() } else { to.clone() };
            let last = last.map(|mut value| {
                if generated.reach == Reach::Tight && gaps > 1 {
                    let inwards = if down { Prim::Add } else { Prim::Subtract };
                    value = build::prim(inwards, vec![value, build::int(gaps - 1, span)], span);
                }
                End { value, strict: gaps > 0 }
            });
            generated.list.push(match last {
                Some(low) if down => Generator::Range { index, low, high: Some(start), down },
                high => Generator::Range { index, low: start, high, down },
            });
            self.add_index(self.names.binders[&name.span], place, generated);
        }
        Ok(())
    }

    /// The two ends of a chain as ints, from left to right; `None` for an upper end that is `inf`. Where a chain may
    /// be `unbounded`, a float beyond all ints is as good as `inf`. A float end that no int satisfies, such as
    /// NaN, leaves the chain empty.
    pub(super) fn ends(&mut self, chain: &Chain, unbounded: bool, scope: Scope) -> Checked<[Option<Expr>; 2]> {
        // A tight chain moves its last end by up to this much, and is still empty if its ends are this far apart.
        let room = chain.strict.iter().filter(|&&strict| strict).skip(1).count() as i64;
        let mut end = |end: &ast::Expr, upper: bool, strict: bool| -> Checked<_> {
            if upper && self.names.unbounded(chain).is_some() {
                return Ok(None);
            }
            let value = self.expr(end, scope);
            if value.ty != Type::Float {
                return self.number(value, &Type::Int, "the ends of a chain must be numbers").map(Some);
            }
            let (mut lets, span) = (Lets::new(), end.span);
            let value = self.share(value, &mut lets);
            let (least, greatest) = (build::float(i64::MIN as f64, span), build::float(LAST_WHOLE_FLOAT, span));
            let above = build::compare(least, Comparison::LessEqual, value.clone(), span);
            let below = build::compare(value.clone(), Comparison::LessEqual, greatest, span);
            let (admits_ints, fits, outwards) = if upper { (above, below, 1.0) } else { (below, above, -1.0) };

            let whole = build::prim(if upper == strict { Prim::Ceil } else { Prim::Floor }, vec![value.clone()], span);
            let failure = build::undefined(Cause::EndOfChain, vec![value], Type::Int, span);
            let far = if unbounded { build::int((outwards * LAST_WHOLE_FLOAT) as i64, span) } else { failure.clone() };
            // No lower end makes a chain to `inf` empty. A search of it would find nothing, and so fail too.
            let empty = match self.names.unbounded(chain) {
                Some(_) => failure,
                None => build::int(if upper { i64::MIN + room } else { i64::MAX - room }, span),
            };
            let end = build::choose(admits_ints, build::choose(fits, whole, far, span), empty, span);
            Ok(Some(build::within(lets, end)))
        };
        Ok([
            end(&chain.from, chain.down, chain.strict[0])?,
            end(&chain.to, !chain.down, chain.strict[chain.names.len()])?,
        ])
    }
}
