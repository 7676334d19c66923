//! What the command line gives, replaces and asks for.

use crystal_source::Diagnostic;
use crystal_syntax::ast;
use crystal_value::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Resolver, ScopeId};
use crate::modules::{Input, Modules};
use crate::names::{DefinitionId, Form, Meaning, Origin, Symbol, SymbolId};
use crate::suggest::closest;

/// A [`Request`](crate::Request) with its expressions parsed.
#[derive(Default)]
pub struct Command<'a> {
    pub sets: &'a [(&'a str, ast::Expr)],
    pub given: &'a [(String, Type)],
    pub eval: Option<&'a ast::Expr>,
}

impl<'a> Resolver<'a> {
    /// Inputs that are left without a value follow the given ones in `Names::inputs`.
    pub(super) fn apply(&mut self, command: &Command<'a>, modules: &'a Modules, main: ScopeId) {
        let declarations: FxHashMap<_, _> = modules.inputs.iter().map(|input| (input.span, input)).collect();
        let symbols = self.names.symbols.iter().enumerate();
        let inputs: Vec<_> = symbols.filter_map(|(id, s)| Some((SymbolId(id), *declarations.get(&s.span)?))).collect();

        let mut seen = FxHashSet::default();
        let names = command.sets.iter().map(|set| set.0).chain(command.given.iter().map(|given| &*given.0));
        for name in names.filter(|&name| !seen.insert(name)) {
            self.errors.push(Diagnostic::new(format!("`{name}` is given more than one value")));
        }

        // All expressions are resolved first, as replacing a name must not hide that it is a domain.
        self.all(command.sets.iter().map(|set| &set.1).chain(command.eval), main);
        self.settle_undecided();
        for (name, value) in command.sets {
            for (symbol, declared) in self.targets(name, &inputs, main) {
                let id = self.add_definition(Form::Given { name, value, declared }, None, main);
                self.names.symbols[symbol.0].origin = Origin::Defined(id, Vec::new());
            }
        }
        for (name, ty) in command.given {
            for (symbol, declared) in self.targets(name, &inputs, main) {
                if let Some(declared) = declared.filter(|declared| declared.ty != *ty) {
                    self.errors
                        .push(Diagnostic::new(format!("`{name}` is declared as {}, but given {ty}", declared.ty)));
                }
                self.names.symbols[symbol.0].origin = Origin::Input(self.names.inputs.len());
            }
            self.names.inputs.push((name.clone(), ty.clone()));
        }
        for (symbol, input) in inputs {
            if let origin @ Origin::Missing = &mut self.names.symbols[symbol.0].origin {
                *origin = Origin::Input(self.names.inputs.len());
                self.names.inputs.push((input.name.clone(), input.ty.clone()));
            }
        }
        if let Some(value) = command.eval {
            let id = self.add_definition(Form::Given { name: "it", value, declared: None }, None, main);
            self.names.results.push(SymbolId(self.names.symbols.len()));
            self.names.symbols.push(Symbol { name: "it", span: value.span, origin: Origin::Defined(id, Vec::new()) });
        }
    }

    /// What a name on the command line stands for: the inputs of that name, or else a constant of the top level.
    fn targets(
        &mut self,
        name: &str,
        inputs: &[(SymbolId, &'a Input)],
        main: ScopeId,
    ) -> Vec<(SymbolId, Option<&'a Input>)> {
        let named = inputs.iter().filter(|(_, input)| input.name == name);
        let targets: Vec<_> = named.map(|&(symbol, input)| (symbol, Some(input))).collect();
        let error = match self.look_up(name, main) {
            _ if !targets.is_empty() => return targets,
            Some(Meaning::Symbol(symbol)) if self.is_settable(symbol) => return vec![(symbol, None)],
            Some(Meaning::Symbol(_)) => Diagnostic::new(format!("`{name}` is a function or a domain, not a constant"))
                .help("only an input or a top-level constant can be given a value"),
            _ => {
                let settable = self.symbols_in(main).into_iter().filter(|&symbol| self.is_settable(symbol));
                let close = closest(name, settable.map(|symbol| self.names[symbol].name));
                let error = Diagnostic::new(format!("the program has no input or top-level constant named `{name}`"));
                Diagnostic { help: close.map(|close| format!("did you mean `{close}`?")), ..error }
            }
        };
        self.errors.push(error);
        Vec::new()
    }

    fn is_settable(&self, symbol: SymbolId) -> bool {
        self.names.definition_of(Meaning::Symbol(symbol)).is_none_or(|id| self.names[id].is_constant())
    }

    pub(super) fn defined_in(&self, main: ScopeId) -> Vec<(SymbolId, DefinitionId)> {
        let defined = |symbol| Some((symbol, self.names.definition_of(Meaning::Symbol(symbol))?));
        self.symbols_in(main).into_iter().filter_map(defined).collect()
    }

    /// `own` holds the main file's symbols with their definitions as written, for `--set` changes no choice.
    pub(super) fn choose_results(&mut self, mut own: Vec<(SymbolId, DefinitionId)>) {
        own.retain(|&(_, id)| self.names[id].is_constant());
        self.names.constants = own.iter().map(|&(symbol, _)| symbol).collect();
        if self.names.results.is_empty() {
            let is_output = |id: DefinitionId| self.names[id].written().is_some_and(|written| written.output);
            let any = own.iter().any(|&(_, id)| is_output(id));
            own.retain(|&(symbol, id)| if any { is_output(id) } else { !self.used.contains(&symbol) });
            self.names.results = own.into_iter().map(|(symbol, _)| symbol).collect();
        }
    }
}
