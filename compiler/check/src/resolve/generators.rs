//! The names that generators bind: in comprehensions, in named domains, and after `over`.

use crystal_source::{Diagnostic, Span};
use crystal_syntax::ast::{self, Body, Chain, ExprKind, Generator, Generators};

use super::{Resolver, Role, ScopeId};
use crate::count;
use crate::names::{DefinitionId, Local, Meaning, names_in};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Finite,
    First,
    Domain,
}

/// How far a definition has been read as a domain.
#[derive(Clone, Copy)]
pub enum Domain {
    Unread,
    Reading,
    /// With the place of an `inf` that it runs to.
    Read(Option<Span>),
}

/// What a list of generators has bound so far.
pub struct Bound {
    pub scope: ScopeId,
    indices: Vec<Local>,
    unbounded: Option<Span>,
}

impl<'a> Resolver<'a> {
    pub(super) fn generators(&mut self, generators: &'a Generators, purpose: Purpose, outer: ScopeId) -> Bound {
        let mut bound = Bound { scope: self.open(Some(outer)), indices: Vec::new(), unbounded: None };
        for generator in &generators.list {
            let unbounded = self.source(generator, false, bound.scope);
            bound.unbounded = bound.unbounded.or(unbounded);
            if let (Some(end), Purpose::Finite) = (unbounded, purpose) {
                self.errors.push(runs_to_inf(generator.span(), end));
            }
            self.bind_generator(generator, purpose, outer, &mut bound);
        }
        self.all(&generators.filter, bound.scope);
        bound
    }

    pub(super) fn slice(&mut self, chain: &'a Chain, outer: ScopeId) -> ScopeId {
        self.all([&chain.from, &chain.to], outer);
        self.errors.extend(self.names.unbounded(chain).map(|end| runs_to_inf(chain.span(), end)));
        let scope = self.open(Some(outer));
        chain.names.iter().for_each(|name| _ = self.bind(name, Role::Index, scope));
        scope
    }

    /// Resolves what a generator reads, and gives the place of an `inf` that it runs to.
    fn source(&mut self, generator: &'a Generator, in_over: bool, scope: ScopeId) -> Option<Span> {
        let (name, span) = match generator {
            Generator::Chain(chain) => {
                self.all([&chain.from, &chain.to], scope);
                return self.names.unbounded(chain);
            }
            Generator::In(_, source) => match source.without_parentheses() {
                ast::Expr { kind: ExprKind::Name(name), span, .. } => (name, *span),
                _ => return (self.expr(source, scope), None).1,
            },
            Generator::Value(_, value) => return (self.expr(value, scope), None).1,
            Generator::Named(name) => (&name.text, name.span),
        };
        if let Some(id) = self.spelt_as_domain(name, scope) {
            self.use_name(name, span, scope);
            return self.domain(id, span);
        }
        self.value_name(name, span, scope);
        if matches!(generator, Generator::Named(_)) && !in_over && self.names.uses.contains_key(&span) {
            self.errors.push(
                Diagnostic::new(format!("`{name}` is not a domain"))
                    .at(span, "this binds no index")
                    .help(format!("write `x in {name}` to run over a tuple or set; a filter follows a `:`")),
            );
        }
        None
    }

    fn bind_generator(&mut self, generator: &'a Generator, purpose: Purpose, outer: ScopeId, bound: &mut Bound) {
        let scope = bound.scope;
        match generator {
            Generator::Chain(chain) => {
                for name in &chain.names {
                    if chain.names.len() > 1 {
                        self.forbid_hiding(name, outer);
                    }
                    bound.indices.push(self.bind(name, Role::Index, scope));
                }
            }
            Generator::In(pattern, _) => {
                bound.indices.extend(names_in([pattern]).into_iter().map(|name| self.bind(name, Role::Index, scope)));
            }
            Generator::Value(pattern, _) => {
                if purpose == Purpose::Domain {
                    let error = Diagnostic::new("a named domain cannot name a value").at(generator.span(), "");
                    self.errors.push(error.help("name it where the domain is used, as in `[s | D, s = i * i]`"));
                }
                names_in([pattern]).into_iter().for_each(|name| _ = self.bind(name, Role::Value, scope));
            }
            Generator::Named(name) => {
                let names = self.index_names(name.span).unwrap_or_default();
                let bind = |index| self.new_local(index, name.span, Role::Index, scope);
                let locals: Vec<_> = names.into_iter().map(bind).collect();
                bound.indices.extend(&locals);
                self.names.bound_through.insert(name.span, locals);
            }
        }
    }

    fn forbid_hiding(&mut self, name: &ast::Name, scope: ScopeId) {
        let Some(Meaning::Local(hidden)) = self.look_up(&name.text, scope) else { return };
        let (hidden, text) = (self.locals[hidden.0], &name.text);
        let what = match hidden.role {
            Role::Parameter => "parameter",
            Role::Index => "index",
            Role::Value => return,
        };
        self.errors.push(
            Diagnostic::new(format!("this chain would bind a new `{text}`, and hide the {what}"))
                .at(name.span, "a chain binds every name between its ends")
                .label(hidden.span, format!("the {what} is bound here"))
                .help(format!("to read `{text}`, make it an end of the chain; for a new index, choose another name")),
        );
    }

    /// The index names of the domain that the name at this place means.
    fn index_names(&self, name: Span) -> Option<Vec<&'a str>> {
        let indices = self.names[self.names.domain_at(name)?].indices.as_ref()?;
        Some(indices.iter().map(|index| self.locals[index.0].name).collect())
    }

    /// The definition of this name, if it is spelt as generators. `A = B` is so only if `B` is.
    fn spelt_as_domain(&mut self, name: &str, scope: ScopeId) -> Option<DefinitionId> {
        let id = self.names.definition_of(self.look_up(name, scope)?)?;
        let [Generator::Named(other)] = &self.names[id].generators()?.list[..] else { return Some(id) };
        if self.states[id.0].names_a_domain.is_none() {
            // What a cycle of names sees of itself.
            self.states[id.0].names_a_domain = Some(false);
            let found = self.inside(id, |this, scope| this.spelt_as_domain(&other.text, scope));
            self.states[id.0].names_a_domain = Some(found.is_some());
        }
        self.states[id.0].names_a_domain?.then_some(id)
    }

    /// Reads a definition as a domain, for a use at this place. Gives the place of an `inf` that it runs to.
    pub(super) fn domain(&mut self, id: DefinitionId, at: Span) -> Option<Span> {
        match self.states[id.0].domain {
            Domain::Read(unbounded) => unbounded,
            Domain::Reading => {
                let message = format!("the domain `{}` is defined by itself", self.names[id].name());
                self.errors.push(Diagnostic::new(message).at(at, "").label(self.names[id].span(), "defined here"));
                None
            }
            Domain::Unread => {
                self.states[id.0].domain = Domain::Reading;
                let generators = self.names[id].generators()?;
                let bound = self.inside(id, |this, scope| this.generators(generators, Purpose::Domain, scope));
                self.names.definitions[id.0].indices = Some(bound.indices);
                self.states[id.0].domain = Domain::Read(bound.unbounded);
                bound.unbounded
            }
        }
    }

    /// Reads as values the definitions that no generator has used. One that nothing uses at all is taken as a domain
    /// if only that gives its names a meaning, so that a library can offer domains.
    pub(super) fn settle_undecided(&mut self) {
        let mut unread = Vec::new();
        while let Some(id) = self.undecided.pop() {
            let Some(Body::Either(value, generators)) = self.names[id].written().map(|written| &written.body) else {
                continue;
            };
            if self.names[id].indices.is_some() {
                continue;
            }
            let scope = self.inner_scope(id);
            let is_domain = match &generators.list[0] {
                Generator::Named(name) => {
                    let other = self.look_up(&name.text, scope).and_then(|other| self.names.definition_of(other));
                    other.is_some_and(|other| self.names[other].indices.is_some())
                }
                generator => explicit_names(generator).iter().any(|name| self.look_up(&name.text, scope).is_none()),
            };
            let (read, earlier) = (self.states[id.0].read_as_value, self.errors.len());
            if is_domain && read.is_none() {
                unread.push(id);
                continue;
            }
            self.inside(id, |this, scope| this.expr(value, scope));
            if let Some((read, error)) = read.filter(|_| is_domain).zip(self.errors.get_mut(earlier)) {
                let name = self.names[id].name();
                *error = error.clone().label(read, format!("`{name}` is read as a value here, so it binds no index"));
                error.notes.push(format!("if it is meant as a domain, its indices as a tuple are `[x | x in {name}]`"));
            }
        }
        unread.into_iter().for_each(|id| _ = self.domain(id, self.names[id].span()));

        for (definition, state) in self.names.definitions.iter().zip(&self.states) {
            if let (Some(_), Some(span)) = (&definition.indices, state.read_as_value) {
                let name = definition.name();
                self.errors.push(
                    Diagnostic::new(format!("`{name}` is a domain, not a value"))
                        .at(span, "a value is needed here")
                        .label(definition.span(), "defined as generators")
                        .help(format!("its indices as a tuple are `[x | x in {name}]`")),
                );
            }
        }
    }

    /// An `over` sees the `where` and its own earlier indices, which are the parameters themselves.
    pub(super) fn over(&mut self, id: DefinitionId, over: &'a Generators, inner: ScopeId) {
        let locals = self.open(Some(self.states[id.0].outer));
        self.import(inner, locals);
        let scope = self.open(Some(locals));
        let matched = self.match_parameters(id, over, locals).unwrap_or_else(|error| {
            self.errors.push(*error);
            Vec::new()
        });
        let complete = matched.len() == over.list.len();
        for (generator, params) in over.list.iter().zip(matched) {
            self.source(generator, true, scope);
            let locals: Vec<_> = params.iter().map(|param| self.names.binders[&param.span]).collect();
            for (param, &local) in params.iter().zip(&locals) {
                self.introduce(&param.text, param.span, Meaning::Local(local), scope);
            }
            self.names.binders.extend(explicit_names(generator).iter().map(|name| name.span).zip(locals.clone()));
            if let Generator::Named(name) = generator {
                self.names.bound_through.insert(name.span, locals);
            }
        }
        self.all(over.filter.iter().filter(|_| complete), scope);
    }

    /// The parameters that each generator of an `over` binds.
    fn match_parameters(
        &mut self,
        id: DefinitionId,
        over: &'a Generators,
        scope: ScopeId,
    ) -> crate::Checked<Vec<Vec<&'a ast::Name>>> {
        let (equation, patterns) = (self.names[id].name(), self.names[id].params().unwrap_or_default());
        let mut free = names_in(patterns);
        let parameters = patterns.iter().map(|pattern| pattern.leaves().len()).sum::<usize>();
        let take = |free: &mut Vec<&'a ast::Name>, name: &str| {
            free.iter().position(|param| *param.text == *name).map(|position| free.remove(position))
        };
        let rule = "an `over` binds exactly the parameters of its equation";

        let mut matched: Vec<Vec<Option<&ast::Name>>> = vec![Vec::new(); over.list.len()];
        for (generator, slots) in over.list.iter().zip(&mut matched) {
            for name in explicit_names(generator) {
                let message = match names_in(patterns).iter().any(|param| param.text == name.text) {
                    true => format!("`{}` is bound twice", name.text),
                    false => format!("`{}` is not a parameter of `{equation}`", name.text),
                };
                let error = || Diagnostic::new(message).at(name.span, "").help(rule);
                slots.push(Some(take(&mut free, &name.text).ok_or_else(error)?));
            }
        }
        let mut sets = Vec::new();
        for (position, generator) in over.list.iter().enumerate() {
            let Generator::Named(name) = generator else { continue };
            let Some(domain) = self.spelt_as_domain(&name.text, scope) else {
                matched[position].push(None);
                sets.push(position);
                continue;
            };
            self.domain(domain, name.span);
            let indices = self.names[domain].indices.iter().flatten();
            matched[position] = indices.map(|index| take(&mut free, self.locals[index.0].name)).collect();
        }
        // A lone set binds all the parameters that are left, as the parts of its elements.
        let unmatched = matched.iter().flatten().filter(|slot| slot.is_none()).count();
        if let [set] = sets[..] {
            matched[set].resize(1 + free.len().saturating_sub(unmatched), None);
        }
        let indices = matched.iter().flatten().count();
        if indices != parameters || names_in(patterns).len() != parameters {
            let message = format!("`{equation}` has {}", count(parameters, "parameter"));
            let error = Diagnostic::new(format!("{message}, but its `over` binds {indices}")).at(over.span, "");
            let error = match free.get(unmatched) {
                Some(param) => error.label(param.span, "no generator binds this"),
                None => error,
            };
            return Err(error.help(format!("{rule}, each of which needs a name")).into());
        }
        let mut by_position = free.into_iter();
        let mut fill =
            |slots: Vec<Option<_>>| slots.into_iter().filter_map(|s| s.or_else(|| by_position.next())).collect();
        Ok(matched.into_iter().map(&mut fill).collect())
    }
}

/// The names that a generator spells out.
fn explicit_names(generator: &Generator) -> Vec<&ast::Name> {
    match generator {
        Generator::Chain(chain) => chain.names.iter().collect(),
        Generator::In(pattern, _) | Generator::Value(pattern, _) => names_in([pattern]),
        Generator::Named(_) => Vec::new(),
    }
}

fn runs_to_inf(generator: Span, end: Span) -> Diagnostic {
    let error = Diagnostic::new("only `first` and `over` may run to `inf`").at(generator, "this would never end");
    let error = if generator.to(end) == generator && generator.file == end.file { error } else { error.label(end, "") };
    error.help("give it a finite end, which `first` can find")
}
