//! Finds what each name means, in every definition, whether it is used or not.
//!
//! It also settles which definitions are domains, how each `over` matches its parameters, and which constants the
//! command line replaces. It guarantees an entry in [`Names`] for every name that specialisation can meet.

mod generators;
mod request;
mod scopes;

use crystal_source::{Diagnostic, FileId, Span};
use crystal_syntax::ast::{self, Body, ExprKind, Item, Pattern, Subscript};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::modules::Modules;
use crate::names::*;
use crate::with_stack;
use generators::{Domain, Purpose};
pub use request::Command;
use scopes::{Scope, ScopeId};

pub fn resolve<'a>(modules: &'a Modules, command: &Command<'a>) -> Result<Names<'a>, Vec<Diagnostic>> {
    let mut resolver = Resolver::default();
    let main = resolver.declare_modules(modules);
    let top_level = resolver.names.definitions.len();
    let own = resolver.defined_in(main);
    (0..top_level).for_each(|id| resolver.definition(DefinitionId(id)));
    resolver.apply(command, modules, main);
    resolver.choose_results(own);
    if resolver.errors.is_empty() { Ok(resolver.names) } else { Err(resolver.errors) }
}

#[derive(Default)]
struct Resolver<'a> {
    names: Names<'a>,
    /// One for each definition.
    states: Vec<State>,
    scopes: Vec<Scope<'a>>,
    /// The scopes of files and their imports come first, and are this many.
    top_scopes: usize,
    /// The outermost scope below the top level in which a name has been found since the innermost `fn` began.
    reach: Option<ScopeId>,
    locals: Vec<LocalInfo<'a>>,
    /// The top-level definition that is being resolved, or `None` for the command line.
    root: Option<DefinitionId>,
    /// The symbols that a top-level definition other than their own reads.
    used: FxHashSet<SymbolId>,
    /// The definitions that read both as a value and as a domain.
    undecided: Vec<DefinitionId>,
    errors: Vec<Diagnostic>,
}

struct State {
    /// Where the definition stands.
    outer: ScopeId,
    /// With its parameters and its `where`, once they are declared.
    inner: Option<ScopeId>,
    root: Option<DefinitionId>,
    domain: Domain,
    /// For `A = B`, whether `B` is spelt as generators, once that has been asked.
    names_a_domain: Option<bool>,
    read_as_value: Option<Span>,
}

#[derive(Clone, Copy)]
struct LocalInfo<'a> {
    name: &'a str,
    span: Span,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Parameter,
    Index,
    Value,
}

impl<'a> Resolver<'a> {
    /// Gives the scope of the main file.
    fn declare_modules(&mut self, modules: &'a Modules) -> ScopeId {
        let mut files = FxHashMap::<FileId, ScopeId>::default();
        for (&file, module) in &modules.files {
            let imported = self.open(None);
            module.imports.iter().for_each(|import| self.import(files[import], imported));
            let scope = self.open(Some(imported));
            for item in &module.items {
                match item {
                    Item::Input(name, _) => self.declare_symbol(name, Origin::Missing, scope),
                    Item::Definition(definition) => _ = self.declare(definition, None, scope),
                    Item::ImportFile(_) | Item::ImportModule(_) => {}
                }
            }
            files.insert(file, scope);
        }
        self.top_scopes = self.scopes.len();
        ScopeId(self.top_scopes - 1)
    }

    fn add_definition(&mut self, form: Form<'a>, owner: Option<DefinitionId>, outer: ScopeId) -> DefinitionId {
        self.names.definitions.push(Definition { form, owner, locals: Vec::new(), indices: None });
        self.states.push(State {
            outer,
            inner: None,
            root: self.root,
            domain: Domain::Unread,
            names_a_domain: None,
            read_as_value: None,
        });
        DefinitionId(self.states.len() - 1)
    }

    fn declare(&mut self, written: &'a ast::Definition, owner: Option<DefinitionId>, scope: ScopeId) -> DefinitionId {
        let id = self.add_definition(Form::Written(written), owner, scope);
        self.states[id.0].root = owner.map_or(Some(id), |owner| self.states[owner.0].root);
        for (leaf, path) in written.target.leaves() {
            if let Some(name) = leaf.name() {
                self.declare_symbol(name, Origin::Defined(id, path), scope);
            }
        }
        id
    }

    fn declare_symbol(&mut self, name: &'a ast::Name, origin: Origin, scope: ScopeId) {
        self.names.symbols.push(Symbol { name: &name.text, span: name.span, origin });
        self.introduce(&name.text, name.span, Meaning::Symbol(SymbolId(self.names.symbols.len() - 1)), scope);
    }

    fn new_local(&mut self, name: &'a str, span: Span, role: Role, scope: ScopeId) -> Local {
        self.locals.push(LocalInfo { name, span, role });
        let local = Local(self.locals.len() - 1);
        self.introduce(name, span, Meaning::Local(local), scope);
        local
    }

    fn bind(&mut self, name: &'a ast::Name, role: Role, scope: ScopeId) -> Local {
        let local = self.new_local(&name.text, name.span, role, scope);
        self.names.binders.insert(name.span, local);
        local
    }

    fn bind_parameters(&mut self, params: &'a [Pattern], outer: ScopeId) -> ScopeId {
        let scope = self.open(Some(outer));
        names_in(params).into_iter().for_each(|name| _ = self.bind(name, Role::Parameter, scope));
        scope
    }

    /// The scope of a definition's right side, which holds just the names of its `where`.
    fn inner_scope(&mut self, id: DefinitionId) -> ScopeId {
        if let Some(scope) = self.states[id.0].inner {
            return scope;
        }
        let parameters = self.bind_parameters(self.names[id].params().unwrap_or_default(), self.states[id.0].outer);
        let scope = self.open(Some(parameters));
        let locals = self.names[id].written().into_iter().flat_map(|written| &written.locals);
        self.names.definitions[id.0].locals = locals.map(|local| self.declare(local, Some(id), scope)).collect();
        *self.states[id.0].inner.insert(scope)
    }

    /// Does some work on behalf of a definition.
    fn inside<T>(&mut self, id: DefinitionId, work: impl FnOnce(&mut Self, ScopeId) -> T) -> T {
        let outer = std::mem::replace(&mut self.root, self.states[id.0].root);
        let scope = self.inner_scope(id);
        let result = with_stack(|| work(self, scope));
        self.root = outer;
        result
    }

    fn definition(&mut self, id: DefinitionId) {
        let Some(written) = self.names[id].written() else { return };
        self.inside(id, |this, scope| {
            if let Some(over) = &written.over {
                this.over(id, over, scope);
            }
            written.from.iter().for_each(|start| this.expr(start, scope));
            match &written.body {
                Body::Value(value) => this.expr(value, scope),
                Body::Domain(_) => _ = this.domain(id, written.span),
                Body::Either(..) => this.undecided.push(id),
            }
            this.names[id].locals.clone().into_iter().for_each(|local| this.definition(local));
        });
    }

    fn expr(&mut self, expr: &'a ast::Expr, scope: ScopeId) {
        self.names.written += 1;
        with_stack(|| match &expr.kind {
            ExprKind::Bool(_) | ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Char(_) => {}
            ExprKind::Text(text) => self.names.written += text.len(),
            ExprKind::Operator(_) => {}
            ExprKind::Name(name) => self.value_name(name, expr.span, scope),
            ExprKind::Lambda(params, body) => self.lambda(params, body, expr.span, scope),
            ExprKind::Parenthesised(inner) | ExprKind::Negate(inner) | ExprKind::Not(inner) | ExprKind::Size(inner) => {
                self.expr(inner, scope);
            }
            ExprKind::Binary(_, a, b) | ExprKind::Reduce(a, b) | ExprKind::Scan(a, b) => self.all([&**a, b], scope),
            ExprKind::Compare(first, links) => {
                self.all([&**first].into_iter().chain(links.iter().map(|link| &link.1)), scope);
            }
            ExprKind::Call(function, arguments) => self.all([&**function].into_iter().chain(arguments), scope),
            ExprKind::Written(_, elements) => self.all(elements, scope),
            ExprKind::Conditional(branches, otherwise) => {
                self.all(branches.iter().flat_map(|(guard, value)| [guard, value]).chain(otherwise.as_deref()), scope);
            }
            ExprKind::Index(base, subscripts) => {
                self.expr(base, scope);
                subscripts.iter().fold(scope, |scope, subscript| self.subscript(subscript, scope));
            }
            ExprKind::Comprehension(_, body, generators) => {
                let scope = self.generators(generators, Purpose::Finite, scope).scope;
                self.expr(body, scope);
            }
            ExprKind::Binder(binder, generators, body) => {
                let purpose = if *binder == ast::Binder::First { Purpose::First } else { Purpose::Finite };
                let scope = self.generators(generators, purpose, scope).scope;
                self.expr(body, scope);
            }
        });
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a ast::Expr>, scope: ScopeId) {
        exprs.into_iter().for_each(|expr| self.expr(expr, scope));
    }

    /// Gives the scope of the subscripts that follow.
    fn subscript(&mut self, subscript: &'a Subscript, scope: ScopeId) -> ScopeId {
        match subscript {
            Subscript::At(index) => {
                self.expr(index, scope);
                scope
            }
            Subscript::Slice(chain) => self.slice(chain, scope),
        }
    }

    fn value_name(&mut self, name: &str, span: Span, scope: ScopeId) {
        if let Some(id) = self.use_name(name, span, scope).and_then(|meaning| self.names.definition_of(meaning)) {
            self.states[id.0].read_as_value.get_or_insert(span);
        }
    }

    fn lambda(&mut self, params: &'a [Pattern], body: &'a ast::Expr, span: Span, outer: ScopeId) {
        let (scope, before) = (self.bind_parameters(params, outer), self.reach.take());
        self.expr(body, scope);
        let closed = self.reach.is_none_or(|reach| reach >= scope);
        self.reach = self.reach.into_iter().chain(before).min();
        let id = self.add_definition(Form::Lambda { params, body, span, closed }, None, outer);
        self.names.lambdas.insert(span, id);
    }
}
