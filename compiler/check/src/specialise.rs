//! Gives every expression a type and a form in core, once for each way in which its definition is used.
//!
//! An *instance* is a definition in one scope, with a type or a function for each parameter. Instances are made
//! depth first as calls are met. A recursive call reads the type that its callee has so far, starting from `Never`.
//! Whenever an instance's type widens, those that read it are translated again, so the types rise to the least that
//! fit. Errors belong to one translation of an instance, and count only if that is the last and is still in use.
//!
//! It assumes that all names are resolved. It guarantees well-typed bodies with no sugar and no functions as values,
//! but leaves anchors and recursion to [`systems`](crate::systems).

mod builtins;
mod calls;
mod convert;
mod equations;
mod expressions;
mod folds;
mod generators;
mod instances;
mod operators;
mod patterns;
mod scope;

use std::collections::BTreeSet;

use crystal_core::{DefId, Expr, ExprKind, Output, Var, VarInfo};
use crystal_source::{Diagnostic, Span};
use crystal_value::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::{self, Lets};
use crate::names::{DefinitionId, Names};
use crate::systems::Draft;
use crate::{Checked, limits};
use instances::{Instance, Key, Translation};
use scope::{Link, Scope};

pub fn specialise(names: &Names<'_>) -> Result<Draft, Vec<Diagnostic>> {
    let mut this = Specialiser {
        names,
        vars: names.inputs.iter().map(|(name, ty)| VarInfo { name: Some(name.clone()), ty: ty.clone() }).collect(),
        links: Vec::new(),
        domain_scopes: FxHashMap::default(),
        instances: Vec::new(),
        keys: FxHashMap::default(),
        conversions: FxHashMap::default(),
        nesting: vec![0; names.definitions.len()],
        stale: BTreeSet::new(),
        unsettled: None,
        postponed: Vec::new(),
        guessed: FxHashSet::default(),
        current: Translation::default(),
        budget: limits::MAX_EXPRESSIONS + limits::COPIES * names.written,
        depth: 0,
        exhausted: None,
    };
    let mut read = |symbol| {
        let value = this.symbol(symbol, Scope::TOP, names[symbol].span).and_then(calls::Operand::into_value);
        this.recover(value, names[symbol].span)
    };
    names.constants.iter().for_each(|&symbol| _ = read(symbol));
    let output = |&symbol| Output { value: read(symbol), name: names[symbol].name.into() };
    let outputs = names.results.iter().map(output).collect();

    let errors = this.errors();
    if !errors.is_empty() {
        return Err(errors);
    }
    let inputs = (0..names.inputs.len() as u32).map(Var).collect();
    Ok(Draft { vars: this.vars, defs: this.instances.into_iter().map(|i| i.draft).collect(), inputs, outputs })
}

struct Specialiser<'a> {
    names: &'a Names<'a>,
    vars: Vec<VarInfo>,
    links: Vec<Link>,
    /// The scope of each domain's own `where`, so that all uses share its constants.
    domain_scopes: FxHashMap<(DefinitionId, Scope), Scope>,
    instances: Vec<Instance>,
    keys: FxHashMap<Key, DefId>,
    /// The definitions that hold a constant, at one type, widened to another.
    conversions: FxHashMap<(DefId, Type, Type), DefId>,
    /// How many instances of each definition are being solved.
    nesting: Vec<u32>,
    /// The instances that have read a type which has since widened.
    stale: BTreeSet<DefId>,
    /// The oldest instance that has been read while it was being solved. No type is final until that one is done.
    unsettled: Option<DefId>,
    /// The places that will guess a type if the recursion around them settles without giving one.
    postponed: Vec<(DefId, Span)>,
    guessed: FxHashSet<Span>,
    current: Translation,
    /// How many more expressions may be translated.
    budget: usize,
    /// How many expressions are being translated.
    depth: usize,
    /// A limit that was reached, after which nothing more is translated.
    exhausted: Option<Diagnostic>,
}

impl Specialiser<'_> {
    fn var(&mut self, name: Option<String>, ty: Type, span: Span) -> (Var, Expr) {
        let var = Var(self.vars.len() as u32);
        self.vars.push(VarInfo { name, ty: ty.clone() });
        (var, Expr { kind: ExprKind::Var(var), ty, span })
    }

    /// A place that holds the value, so that it can be read many times.
    fn share(&mut self, value: Expr, lets: &mut Lets) -> Expr {
        if build::is_place(&value) {
            return value;
        }
        let (var, place) = self.var(None, value.ty.clone(), value.span);
        lets.push((var, value));
        place
    }

    /// Evaluates the operands for their faults alone, and then gives `result`.
    fn after(&mut self, operands: impl IntoIterator<Item = Expr>, result: Expr) -> Expr {
        let mut lets = Lets::new();
        operands.into_iter().for_each(|operand| _ = self.share(operand, &mut lets));
        build::within(lets, result)
    }

    /// An operation that is never reached, as one of its operands has no value.
    fn never(&mut self, operands: impl IntoIterator<Item = Expr>, span: Span) -> Expr {
        self.after(operands, build::unreachable(Type::Never, span))
    }

    /// Notes an error, and goes on with a value that fits everywhere.
    fn recover(&mut self, result: Checked<Expr>, span: Span) -> Expr {
        result.unwrap_or_else(|error| {
            self.current.errors.push(*error);
            build::unreachable(Type::Never, span)
        })
    }

    fn check_type(&self, ty: &Type, span: Span) -> Checked<()> {
        limits::check_type(ty, self.names.written, span)
    }

    /// Takes some work from the budget. Fails, with an error that is never shown, once any limit has been reached.
    fn spend(&mut self, work: usize, span: Span) -> Checked<()> {
        self.budget = self.budget.saturating_sub(work);
        if self.exhausted.is_none() && self.budget == 0 {
            let message = format!("specialising this program takes more than {} expressions", limits::MAX_EXPRESSIONS);
            let error = Diagnostic::new(message).at(span, "the limit was reached here");
            self.exhausted = Some(error.note("a function is copied for each list of argument types and functions"));
        }
        if self.exhausted.is_none() && self.depth == limits::MAX_DEPTH {
            let message = format!("this chain of definitions is more than {} expressions deep", limits::MAX_DEPTH);
            let error = Diagnostic::new(message).at(span, "the limit was reached here");
            self.exhausted = Some(error.help("write a long sequence as one equation: `a(i) = … a(i-1) …`"));
        }
        if self.exhausted.is_some() { Err(Box::default()) } else { Ok(()) }
    }
}
