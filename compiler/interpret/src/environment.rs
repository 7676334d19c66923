//! The variables in scope, and the tables that last as long as they do.

use std::cell::RefCell;
use std::rc::Rc;

use crystal_core::{DefId, Var};

use crate::datum::Datum;
use crate::system::Table;

/// A linked list of bindings, innermost first.
#[derive(Clone)]
pub struct Environment(Rc<Binding>);

struct Binding {
    /// `None` only at the root.
    variable: Option<(Var, Datum, Environment)>,
    /// Of the definitions that are anchored here, each under the first definition of its system.
    tables: RefCell<Vec<(DefId, Rc<RefCell<Table>>)>>,
}

impl Environment {
    pub fn root() -> Environment {
        Environment(Rc::new(Binding { variable: None, tables: RefCell::default() }))
    }

    pub fn bind(&self, var: Var, value: Datum) -> Environment {
        Environment(Rc::new(Binding { variable: Some((var, value, self.clone())), tables: RefCell::default() }))
    }

    pub fn bind_all(&self, vars: &[Var], values: &[Datum]) -> Environment {
        vars.iter().zip(values).fold(self.clone(), |outer, (&var, value)| outer.bind(var, value.clone()))
    }

    /// The value of a variable, and the part of the environment that ends with its binding.
    pub fn find(&self, wanted: Var) -> (&Datum, &Environment) {
        let mut scope = self;
        loop {
            let (var, value, outer) = scope.0.variable.as_ref().expect("a variable is in scope where it is read");
            if *var == wanted {
                return (value, scope);
            }
            scope = outer;
        }
    }

    pub fn table(&self, system: DefId) -> Rc<RefCell<Table>> {
        let mut tables = self.0.tables.borrow_mut();
        let found = tables.iter().position(|(key, _)| *key == system).unwrap_or_else(|| {
            tables.push((system, Rc::default()));
            tables.len() - 1
        });
        tables[found].1.clone()
    }
}
