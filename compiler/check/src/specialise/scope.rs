//! What the locals stand for in one instance: a persistent list, so that a closure is just a scope's id.

use crystal_source::{Diagnostic, Span};

use super::Specialiser;
use super::calls::Operand;
use crate::Checked;
use crate::names::{DefinitionId, Local};
use crystal_core::DefId;

/// The position of its innermost link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(Option<u32>);

pub struct Link {
    outer: Scope,
    entry: Entry,
}

enum Entry {
    /// A value is held as an expression that may be copied.
    Local(Local, Operand),
    /// The `where` of this definition starts here, for this instance of it.
    Where(DefinitionId, Option<DefId>),
}

impl Scope {
    pub const TOP: Scope = Scope(None);
}

impl Specialiser<'_> {
    pub(super) fn bind(&mut self, local: Local, operand: Operand, outer: Scope) -> Scope {
        self.link(Entry::Local(local, operand), outer)
    }

    pub(super) fn open_where(&mut self, definition: DefinitionId, instance: Option<DefId>, outer: Scope) -> Scope {
        self.link(Entry::Where(definition, instance), outer)
    }

    pub(super) fn local(&self, wanted: Local, scope: Scope, span: Span) -> Checked<Operand> {
        let found = self.entries(scope).find_map(|(_, entry)| match entry {
            Entry::Local(local, operand) if *local == wanted => Some(operand.clone().at(span)),
            _ => None,
        });
        // Only `table` binds the parameters of a definition one after another.
        let error =
            || Diagnostic::new("`table` cannot list a domain that reads an index before binding it").at(span, "");
        Ok(found.ok_or_else(error)?)
    }

    /// The scope in which a definition stands, as seen from one of its uses.
    pub(super) fn home(&self, definition: DefinitionId, scope: Scope) -> Scope {
        let Some(owner) = self.names[definition].owner else { return Scope::TOP };
        let mut entries = self.entries(scope);
        let home = entries.find(|(_, entry)| matches!(entry, Entry::Where(definition, _) if *definition == owner));
        home.expect("a name is used only within its `where`").0
    }

    /// The instance whose `where` is innermost in this scope.
    pub(super) fn owner(&self, scope: Scope) -> Option<DefId> {
        self.entries(scope).find_map(|(_, entry)| if let Entry::Where(_, instance) = entry { *instance } else { None })
    }

    fn link(&mut self, entry: Entry, outer: Scope) -> Scope {
        self.links.push(Link { outer, entry });
        Scope(Some(self.links.len() as u32 - 1))
    }

    fn entries(&self, mut scope: Scope) -> impl Iterator<Item = (Scope, &Entry)> {
        std::iter::from_fn(move || {
            let link = &self.links[scope.0? as usize];
            Some((std::mem::replace(&mut scope, link.outer), &link.entry))
        })
    }
}
