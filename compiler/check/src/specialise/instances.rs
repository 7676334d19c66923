//! Makes instances, and iterates until their types settle.

use crystal_core::{DefId, Expr, ExprKind};
use crystal_source::{Diagnostic, Span};
use crystal_value::Type;

use super::Specialiser;
use super::calls::{Function, Operand};
use super::convert::mismatch;
use super::patterns::{Lengths, checked};
use super::scope::Scope;
use crate::limits::{MAX_DEEPENINGS, MAX_NESTED_SPECIALISATIONS};
use crate::names::{DefinitionId, Form};
use crate::systems::{DraftDef, Nature};
use crate::types::{are_large, depth, describe, join, widens_to};
use crate::{Checked, abridged, build, with_stack};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub definition: DefinitionId,
    pub home: Scope,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Argument {
    Value(Type),
    Function(Function),
    /// A top-level constant with many leaves, which the instance reads for itself, so that it is neither copied nor
    /// converted for each call.
    Constant(DefId, Type),
}

pub struct Instance {
    /// The type of its body is the type that it has so far.
    pub draft: DraftDef,
    /// `None` for a converted constant.
    source: Option<Source>,
    solving: bool,
    /// The number of times that it has been translated.
    version: u32,
    deepenings: u32,
    /// Who has read its present type, and in which of their versions.
    readers: Vec<(DefId, u32)>,
    last: Translation,
}

#[derive(Clone)]
pub struct Source {
    pub key: Key,
    /// With its parameters and its `where`.
    pub scope: Scope,
    /// What its parameters' patterns ask of the arguments.
    lengths: Lengths,
    /// The call that it was made for.
    pub call: Span,
}

/// What one translation of an instance, or of the results, has met.
#[derive(Default)]
pub struct Translation {
    instance: Option<DefId>,
    /// Each instance with the place that uses it.
    uses: Vec<(DefId, Span)>,
    pub errors: Vec<Diagnostic>,
}

impl Specialiser<'_> {
    /// Calls a definition, or reads a constant. There is one argument for each parameter.
    pub(super) fn instantiate(
        &mut self,
        definition: DefinitionId,
        home: Scope,
        arguments: Vec<Operand>,
        span: Span,
    ) -> Checked<Expr> {
        let has_over = self.names[definition].written().is_some_and(|written| written.over.is_some());
        let is_global = |def: DefId| self.is_constant(def) && self.instances[def.0 as usize].draft.owner.is_none();
        let classify = |argument: &Operand| match argument {
            Operand::Value(Expr { kind: ExprKind::Call(def, _), ty, .. })
                if !has_over && is_global(*def) && are_large([ty]) =>
            {
                Argument::Constant(*def, ty.clone())
            }
            Operand::Value(value) => Argument::Value(value.ty.clone()),
            Operand::Function(function, _) => Argument::Function(*function),
        };
        let key = Key { definition, home, arguments: arguments.iter().map(classify).collect() };
        let passed = arguments.into_iter().zip(&key.arguments).filter(|(_, kind)| matches!(kind, Argument::Value(_)));
        let values = passed.filter_map(|(argument, _)| argument.value()).collect();
        let id = match self.keys.get(&key) {
            Some(&id) => id,
            None => self.create(key, span)?,
        };
        self.current.uses.push((id, span));
        let reader = self.current.instance.map(|reader| (reader, self.instance(reader).version));
        let instance = self.instance(id);
        instance.readers.extend(reader);
        let ty = instance.draft.body.ty.clone();
        if instance.solving {
            self.unsettled = Some(self.unsettled.map_or(id, |oldest| oldest.min(id)));
        }

        Ok(Expr { kind: ExprKind::Call(id, values), ty, span })
    }

    pub(super) fn add_instance(&mut self, draft: DraftDef, source: Option<Source>) -> DefId {
        let (readers, last) = (Vec::new(), Translation::default());
        self.instances.push(Instance { draft, source, solving: false, version: 0, deepenings: 0, readers, last });
        DefId(self.instances.len() as u32 - 1)
    }

    /// Whether a type that nothing gives may be guessed at this place. If not yet, the question is asked again.
    pub(super) fn may_guess(&mut self, span: Span) -> bool {
        let waits = self.unsettled.is_some() && !self.guessed.contains(&span);
        self.postponed.extend(self.current.instance.filter(|_| waits).map(|instance| (instance, span)));
        !waits
    }

    fn instance(&mut self, id: DefId) -> &mut Instance {
        &mut self.instances[id.0 as usize]
    }

    fn create(&mut self, key: Key, call: Span) -> Checked<DefId> {
        let (index, definition) = (key.definition.0, &self.names[key.definition]);
        if self.nesting[index] == MAX_NESTED_SPECIALISATIONS && self.exhausted.is_none() {
            self.exhausted = Some(
                Diagnostic::new(format!("`{}` would be specialised without end", definition.name()))
                    .at(call, format!("{MAX_NESTED_SPECIALISATIONS} specialisations have each led to another here"))
                    .help("a recursive call must come back to the same argument types, and pass on the same functions"),
            );
        }
        self.spend(1, call)?;

        let (mut scope, mut params, mut lengths) = (key.home, Vec::new(), Lengths::new());
        for (pattern, argument) in definition.params().unwrap_or_default().iter().zip(&key.arguments) {
            let operand = match argument {
                Argument::Function(function) => Operand::Function(*function, call),
                Argument::Constant(def, ty) => {
                    Operand::Value(Expr { kind: ExprKind::Call(*def, Vec::new()), ty: ty.clone(), span: call })
                }
                Argument::Value(ty) => {
                    self.check_type(ty, call)?;
                    let (param, place) = self.var(Some(pattern.to_string()), ty.clone(), pattern.span());
                    params.push(param);
                    Operand::Value(place)
                }
            };
            let matched = self.bind_pattern(pattern, operand, scope, &mut lengths);
            scope = matched.map_err(|error| error.label(call, "in this call"))?;
        }
        let id = DefId(self.instances.len() as u32);
        let draft = DraftDef {
            params,
            owner: self.owner(key.home),
            ..DraftDef::new(definition.name(), Nature::Helper, build::unreachable(Type::Never, definition.span()))
        };
        let scope = self.open_where(key.definition, Some(id), scope);
        self.keys.insert(key.clone(), id);
        self.add_instance(draft, Some(Source { key, scope, lengths, call }));

        self.nesting[index] += 1;
        with_stack(|| self.solve(id));
        self.nesting[index] -= 1;
        Ok(id)
    }

    /// Translates a new instance, and again whichever of it and the still newer ones has read an outdated type.
    fn solve(&mut self, id: DefId) {
        self.instance(id).solving = true;
        self.translate(id);
        while self.exhausted.is_none() {
            // The newest first, as callees are mostly newer than their callers.
            if let Some(&next) = self.stale.last().filter(|&&next| next >= id) {
                self.stale.remove(&next);
                self.translate(next);
            } else if self.unsettled == Some(id) && !self.postponed.is_empty() {
                for (instance, span) in std::mem::take(&mut self.postponed) {
                    self.guessed.insert(span);
                    self.stale.insert(instance);
                }
            } else {
                break;
            }
        }
        self.instance(id).solving = false;
        if self.unsettled == Some(id) {
            self.unsettled = None;
            self.guessed.clear();
        }
    }

    fn translate(&mut self, id: DefId) {
        let instance = self.instance(id);
        let Some(source) = instance.source.clone().filter(|_| instance.deepenings <= MAX_DEEPENINGS) else { return };
        instance.version += 1;
        let before = instance.draft.body.ty.clone();
        let outer = std::mem::replace(&mut self.current, Translation { instance: Some(id), ..Translation::default() });
        if let Err(error) = self.right_side(id, &source, &before) {
            self.current.errors.push(*error);
        }
        let translation = std::mem::replace(&mut self.current, outer);

        let instance = self.instance(id);
        instance.last = translation;
        let after = &instance.draft.body.ty;
        if *after == before {
            return;
        }
        instance.deepenings += u32::from(depth(after) > depth(&before));
        if instance.deepenings > MAX_DEEPENINGS {
            instance.last.errors = vec![
                Diagnostic::new(format!("the type of `{}` grows without end", instance.draft.name))
                    .at(instance.draft.span, format!("so far it is `{}`", abridged(after)))
                    .help("a result cannot hold itself as an element; to join tuples, use `::`"),
            ];
        }
        for (reader, version) in std::mem::take(&mut instance.readers) {
            if self.instance(reader).version == version {
                self.stale.insert(reader);
            }
        }
    }

    /// Fills in an instance's draft, at a type that is no narrower than it was `before`.
    fn right_side(&mut self, id: DefId, source: &Source, before: &Type) -> Checked<()> {
        let (definition, scope) = (&self.names[source.key.definition], source.scope);
        let (written, span) = (definition.written(), definition.span());
        let mut domain = None;
        if let Some(over) = written.and_then(|written| written.over.as_ref()) {
            let params = self.instance(id).draft.params.clone();
            match self.over(over, &params, source)? {
                Ok(test) => domain = Some(checked(&source.lengths, test)),
                Err(widened) => return self.complete(id, Nature::Helper, [Some(widened), None, None], before),
            }
        }
        let value = self.expr(definition.value().expect("a domain has no instances"), scope);
        let mut value = if domain.is_some() { value } else { checked(&source.lengths, value) };
        let start = written.and_then(|written| written.from.as_ref()).map(|start| self.expr(start, scope));
        for &local in definition.locals.iter().filter(|&&local| self.names[local].is_constant()) {
            self.instantiate(local, scope, Vec::new(), self.names[local].span())?;
        }
        if let Some(written) = written {
            self.check_pattern(&written.target, &value.ty)?;
        }
        if let Form::Given { declared: Some(input), .. } = definition.form {
            if !widens_to(&value.ty, &input.ty) {
                let error = Diagnostic::new(format!("the value for `{}` does not have its declared type", input.name));
                let error = error.at(span, format!("this is {}", describe(&value.ty)));
                return Err(error.label(input.span, format!("declared as {}", input.ty)).into());
            }
            value = self.convert(value, &input.ty);
        }
        let nature = match definition.form {
            Form::Lambda { .. } => Nature::Helper,
            _ if definition.params().is_some() => Nature::Function,
            _ => Nature::Constant,
        };
        self.instance(id).draft.has_components = written.is_some_and(|written| written.target.name().is_none());
        self.complete(id, nature, [Some(value), start, domain], before)
    }

    fn complete(&mut self, id: DefId, nature: Nature, parts: [Option<Expr>; 3], before: &Type) -> Checked<()> {
        let [Some(body), start, domain] = parts else { unreachable!("every definition has a body") };
        let mut ty = body.ty.clone();
        if let Some(start) = &start {
            let error = || mismatch("the start value does not fit the right side", (&ty, body.span), start);
            ty = join(&ty, &start.ty).ok_or_else(error)?;
        }
        let draft = &self.instances[id.0 as usize].draft;
        let ty = join(before, &ty).ok_or_else(|| {
            Diagnostic::new(format!("no one type fits the result of `{}`", draft.name))
                .at(body.span, format!("this is {} if its recursive uses give {}", describe(&ty), describe(before)))
        })?;
        self.check_type(&ty, draft.span)?;
        let (body, start) = (self.convert(body, &ty), start.map(|start| self.convert(start, &ty)));
        let draft = &mut self.instance(id).draft;
        (draft.nature, draft.body, draft.start, draft.domain) = (nature, body, start, domain);
        Ok(())
    }

    /// The errors of all that the program uses. One inside a function points to the call that led there.
    pub(super) fn errors(&mut self) -> Vec<Diagnostic> {
        if let Some(error) = self.exhausted.take() {
            return vec![error];
        }
        let mut errors = std::mem::take(&mut self.current.errors);
        let mut seen = vec![false; self.instances.len()];
        let mut pending: Vec<_> = self.current.uses.iter().rev().map(|&(id, span)| (id, span, None)).collect();
        while let Some((id, span, outer)) = pending.pop() {
            let instance = &self.instances[id.0 as usize];
            if std::mem::replace(&mut seen[id.0 as usize], true) {
                continue;
            }
            let call = match (&instance.draft.params[..], instance.draft.owner) {
                ([], None) => None,
                ([], Some(_)) => outer,
                _ => Some((id, span)),
            };
            errors.extend(instance.last.errors.iter().map(|error| self.in_call(error.clone(), call)));
            pending.extend(instance.last.uses.iter().rev().map(|&(id, span)| (id, span, call)));
        }
        errors
    }

    fn in_call(&self, error: Diagnostic, call: Option<(DefId, Span)>) -> Diagnostic {
        let Some((id, span)) = call.filter(|&(_, span)| Some(span) != error.span()) else { return error };
        let draft = &self.instances[id.0 as usize].draft;
        let typed = draft.params.iter().map(|param| &self.vars[param.0 as usize]);
        let typed: Vec<_> =
            typed.map(|v| format!("{} : {}", v.name.as_deref().unwrap_or("_"), abridged(&v.ty))).collect();
        error.label(span, format!("in this use of `{}`, with {}", draft.name, typed.join(", ")))
    }
}
