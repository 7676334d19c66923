//! What each name of a program means. The tables are keyed by where the name stands.

use crystal_source::Span;
use crystal_syntax::ast::{self, Body, Pattern};
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::builtin::Builtin;

#[derive(Default)]
pub struct Names<'a> {
    pub definitions: Vec<Definition<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    pub uses: FxHashMap<Span, Meaning>,
    /// The names in patterns and chains.
    pub binders: FxHashMap<Span, Local>,
    /// What the name of a domain or set binds where it stands as a generator.
    pub bound_through: FxHashMap<Span, Vec<Local>>,
    pub lambdas: FxHashMap<Span, DefinitionId>,
    /// The values that come from outside.
    pub inputs: Vec<(String, Type)>,
    pub results: Vec<SymbolId>,
    /// The constants whose types are checked even if no result needs them.
    pub constants: Vec<SymbolId>,
    /// The number of expressions in the program.
    pub written: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DefinitionId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId(pub usize);

/// A parameter, an index, or a value that a generator names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Local(Local),
    Symbol(SymbolId),
    Builtin(Builtin),
}

/// A name that a definition or an `input` introduces.
pub struct Symbol<'a> {
    pub name: &'a str,
    pub span: Span,
    pub origin: Origin,
}

pub enum Origin {
    /// A position in [`Names::inputs`].
    Input(usize),
    /// The positions that lead from the definition's value to this name's.
    Defined(DefinitionId, Vec<usize>),
    /// An input that has no value yet.
    Missing,
}

pub struct Definition<'a> {
    pub form: Form<'a>,
    /// The definition in whose `where` it stands.
    pub owner: Option<DefinitionId>,
    /// The definitions of its own `where`.
    pub locals: Vec<DefinitionId>,
    /// Its indices, if it is a domain.
    pub indices: Option<Vec<Local>>,
}

pub enum Form<'a> {
    Written(&'a ast::Definition),
    /// It is `closed` if it reads only the top level.
    Lambda {
        params: &'a [Pattern],
        body: &'a ast::Expr,
        span: Span,
        closed: bool,
    },
    /// An expression from the command line, and the declaration of the input that it is for.
    Given {
        name: &'a str,
        value: &'a ast::Expr,
        declared: Option<&'a crate::Input>,
    },
}

impl<'a> Definition<'a> {
    pub fn written(&self) -> Option<&'a ast::Definition> {
        if let Form::Written(written) = self.form { Some(written) } else { None }
    }

    pub fn name(&self) -> String {
        match self.form {
            Form::Written(written) => crate::abridged(&written.target),
            Form::Lambda { .. } => "fn".into(),
            Form::Given { name, .. } => name.into(),
        }
    }

    pub fn span(&self) -> Span {
        match self.form {
            Form::Written(written) => written.target.span(),
            Form::Lambda { span, .. } => span,
            Form::Given { value, .. } => value.span,
        }
    }

    /// `None` for a constant or a domain.
    pub fn params(&self) -> Option<&'a [Pattern]> {
        match self.form {
            Form::Written(written) => written.params.as_deref(),
            Form::Lambda { params, .. } => Some(params),
            Form::Given { .. } => None,
        }
    }

    /// Its right side, unless it is a domain.
    pub fn value(&self) -> Option<&'a ast::Expr> {
        match self.form {
            Form::Written(written) => match &written.body {
                Body::Value(value) | Body::Either(value, _) => Some(value).filter(|_| self.indices.is_none()),
                Body::Domain(_) => None,
            },
            Form::Lambda { body: value, .. } | Form::Given { value, .. } => Some(value),
        }
    }

    /// Its right side, if that is spelt as generators.
    pub fn generators(&self) -> Option<&'a ast::Generators> {
        match &self.written()?.body {
            Body::Domain(generators) | Body::Either(_, generators) => Some(generators),
            Body::Value(_) => None,
        }
    }

    pub fn is_constant(&self) -> bool {
        self.params().is_none() && self.value().is_some()
    }
}

impl Names<'_> {
    pub fn definition_of(&self, meaning: Meaning) -> Option<DefinitionId> {
        let Meaning::Symbol(symbol) = meaning else { return None };
        if let Origin::Defined(definition, _) = self[symbol].origin { Some(definition) } else { None }
    }

    /// The domain that the name at this place means.
    pub fn domain_at(&self, name: Span) -> Option<DefinitionId> {
        self.definition_of(*self.uses.get(&name)?).filter(|&definition| self[definition].indices.is_some())
    }

    /// The upper end of a chain, if it is `inf`.
    pub fn unbounded(&self, chain: &ast::Chain) -> Option<Span> {
        let upper = if chain.down { &chain.from } else { &chain.to }.without_parentheses().span;
        (self.uses.get(&upper) == Some(&Meaning::Builtin(Builtin::Inf))).then_some(upper)
    }
}

impl<'a> std::ops::Index<DefinitionId> for Names<'a> {
    type Output = Definition<'a>;

    fn index(&self, id: DefinitionId) -> &Definition<'a> {
        &self.definitions[id.0]
    }
}

impl<'a> std::ops::Index<SymbolId> for Names<'a> {
    type Output = Symbol<'a>;

    fn index(&self, id: SymbolId) -> &Symbol<'a> {
        &self.symbols[id.0]
    }
}

/// The names in these patterns, from left to right.
pub fn names_in<'a>(patterns: impl IntoIterator<Item = &'a Pattern>) -> Vec<&'a ast::Name> {
    patterns.into_iter().flat_map(Pattern::leaves).filter_map(|(leaf, _)| leaf.name()).collect()
}
