//! Nested scopes, and the errors of names that are unknown or defined twice.

use std::collections::hash_map::Entry;

use crystal_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::Resolver;
use crate::builtin::Builtin;
use crate::limits::MAX_ERRORS;
use crate::names::{Meaning, SymbolId};
use crate::suggest::{closest, translation};

/// A scope's id is greater than that of each scope around it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScopeId(pub usize);

pub struct Scope<'a> {
    parent: Option<ScopeId>,
    names: FxHashMap<&'a str, Binding>,
}

#[derive(Clone, Copy)]
struct Binding {
    meaning: Meaning,
    span: Span,
    /// Where another import defines the same name.
    rival: Option<Span>,
}

impl<'a> Resolver<'a> {
    pub(super) fn open(&mut self, parent: Option<ScopeId>) -> ScopeId {
        self.scopes.push(Scope { parent, names: FxHashMap::default() });
        ScopeId(self.scopes.len() - 1)
    }

    pub(super) fn introduce(&mut self, name: &'a str, span: Span, meaning: Meaning, scope: ScopeId) {
        let earlier = match self.scopes[scope.0].names.entry(name) {
            _ if name == "_" => return,
            Entry::Vacant(entry) => {
                entry.insert(Binding { meaning, span, rival: None });
                return;
            }
            Entry::Occupied(entry) => entry.get().span,
        };
        let (verb, help) = match meaning {
            Meaning::Local(_) => ("bound", "rename one of them; to ask for equal values, compare them with `=`"),
            _ => ("defined", "rename one of them, or join the cases in a conditional: `<< p -> a, else -> b >>`"),
        };
        let error = Diagnostic::new(format!("`{name}` is {verb} twice")).at(span, format!("{verb} again here"));
        self.errors.push(error.label(earlier, format!("first {verb} here")).help(help));
    }

    /// Makes the names of one scope, without those around it, visible in another.
    pub(super) fn import(&mut self, from: ScopeId, into: ScopeId) {
        for (name, binding) in self.scopes[from.0].names.clone() {
            let entry = self.scopes[into.0].names.entry(name).or_insert(binding);
            entry.rival = entry.rival.or(Some(binding.span).filter(|_| entry.meaning != binding.meaning));
        }
    }

    /// In source order.
    pub(super) fn symbols_in(&self, scope: ScopeId) -> Vec<SymbolId> {
        let symbol =
            |binding: &Binding| if let Meaning::Symbol(symbol) = binding.meaning { Some(symbol) } else { None };
        let mut symbols: Vec<_> = self.scopes[scope.0].names.values().filter_map(symbol).collect();
        symbols.sort_by_key(|symbol| symbol.0);
        symbols
    }

    fn enclosing(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |scope| self.scopes[scope.0].parent)
    }

    fn find(&self, name: &str, scope: ScopeId) -> Option<(ScopeId, Binding)> {
        self.enclosing(scope).find_map(|scope| Some((scope, *self.scopes[scope.0].names.get(name)?)))
    }

    pub(super) fn look_up(&self, name: &str, scope: ScopeId) -> Option<Meaning> {
        self.find(name, scope)
            .map(|(_, binding)| binding.meaning)
            .or_else(|| Builtin::named(name).map(Meaning::Builtin))
    }

    /// Records what the name at this place means, or reports it.
    pub(super) fn use_name(&mut self, name: &str, span: Span, scope: ScopeId) -> Option<Meaning> {
        let meaning = match self.find(name, scope) {
            Some((_, Binding { span: one, rival: Some(other), .. })) => {
                self.errors.push(
                    Diagnostic::new(format!("two imports define `{name}`"))
                        .at(span, "this could mean either")
                        .label(one, "one is here")
                        .label(other, "the other is here")
                        .help(format!("rename one of them, or define `{name}` in this file")),
                );
                return None;
            }
            Some((home, binding)) => {
                self.reach = self.reach.into_iter().chain(Some(home).filter(|home| home.0 >= self.top_scopes)).min();
                binding.meaning
            }
            None => Meaning::Builtin(Builtin::named(name).or_else(|| self.unknown(name, span, scope))?),
        };
        if let Meaning::Symbol(symbol) = meaning
            && self.root.is_some_and(|root| self.names.definition_of(meaning) != Some(root))
        {
            self.used.insert(symbol);
        }
        self.names.uses.insert(span, meaning);
        Some(meaning)
    }

    fn unknown<T>(&mut self, name: &str, span: Span, scope: ScopeId) -> Option<T> {
        let mut error = Diagnostic::new(format!("`{name}` is not defined")).at(span, "unknown name");
        // Advice takes time in proportion to the program, so only the errors that are shown get any.
        if self.errors.len() < MAX_ERRORS {
            let visible = self.enclosing(scope).flat_map(|scope| self.scopes[scope.0].names.keys().copied());
            let hidden = self.names.symbols.iter().find(|symbol| symbol.name == name);
            error = match (hidden, translation(name), closest(name, visible.chain(Builtin::names()))) {
                (Some(symbol), ..) if symbol.span.file == span.file => error
                    .label(symbol.span, "this one is private to its `where`")
                    .help("move it to the top level to use it elsewhere"),
                (Some(symbol), ..) => error
                    .label(symbol.span, "this one is not visible there")
                    .help("a file sees only the top level of the files that it imports itself"),
                (_, Some(translation), _) => error.help(translation),
                (_, _, Some(close)) => error.help(format!("did you mean `{close}`?")),
                _ => error.help(format!("define it as `{name} = …`, or bind it in an earlier generator")),
            };
        }
        self.errors.push(error);
        None
    }
}
