//! A read of a swept equation: the checks of its domain that are not proved, and then the cell.

use crystal_core::Prim;
use crystal_machine::{Atom, Builder, Equation, Failure, Interval, Op, Program, Reg, Replay, Route, Step};
use crystal_value::Type;

use crate::analysis::affine::Affine;
use crate::analysis::domain::{Ground, is_domain_check};
use crate::analysis::facts::{Facts, as_constraints};
use crate::analysis::terms::Terms;
use crate::plan::Plan;
use crate::rewrite::copy::{Copier, Rewrite};

const MOST_COPIED_STEPS: usize = 400;

pub struct Access<'a> {
    pub equation: usize,
    pub index: &'a [Atom],
    /// The index as the analysis saw it, and what it knew there.
    pub forms: &'a [Affine],
    pub facts: &'a Facts,
}

impl Plan {
    pub fn demand(&self) -> Failure {
        Failure::Replay(Replay::Demand(self.system.key))
    }

    /// `get` adds the steps that give the cell, once it is known to be swept.
    pub fn access(
        &self,
        builder: &mut Builder,
        terms: &mut Terms,
        access: Access,
        get: impl FnOnce(&mut Builder) -> Vec<Atom>,
    ) -> Vec<Atom> {
        let domain = &self.domains[access.equation];
        let bindings = domain.bindings(access.index);
        let is_proved =
            |terms: &Terms, constraint: &Affine| domain.admits(terms, access.facts, constraint, access.forms);
        for (condition, check) in &domain.declared {
            if as_constraints(terms, *condition).is_some_and(|forms| forms.iter().all(|form| is_proved(terms, form))) {
                continue;
            }
            let outer = std::mem::replace(&mut builder.span, check.span);
            let holds = terms.compute_term(*condition, &bindings, builder);
            let mut copier = Copier::default();
            copier.bind(&domain.params, access.index);
            let mut op = check.op.clone();
            op.substitute(|atom| copier.atom(atom));
            let Op::Check { failure, .. } = op else { unreachable!("a condition comes with its check") };
            builder.check(holds, failure);
            builder.span = outer;
        }
        let mut swept = true.into();
        for (constraint, ground) in &domain.hull {
            if *ground != Ground::Proved && !is_proved(terms, constraint) {
                let holds = terms.compute_holds(constraint, &bindings, builder);
                match ground {
                    Ground::Guards => swept = builder.compute(Prim::And, &[swept, holds]),
                    _ => builder.check(holds, self.demand()),
                }
            }
        }
        if swept.bool() == Some(true) {
            return get(builder);
        }
        let cell = builder.block(get);
        let base_case = builder.block(|builder| self.base_case(builder, access.equation, access.index));
        builder.branch(swept, cell, base_case)
    }

    /// A copy lets the guards fold away, but each read would have its own, so a large element is called instead.
    fn base_case(&self, builder: &mut Builder, equation: usize, index: &[Atom]) -> Vec<Atom> {
        let (Equation { element, result, .. }, mut steps) = (&self.system.equations[equation], 0);
        builder.program[*element].body.walk(&mut |_| steps += 1);
        if steps * self.dependences.len() > MOST_COPIED_STEPS {
            return builder.value(Op::Call { proc: *element, args: index.to_vec() }, result);
        }
        self.element(builder, equation, index, false, &mut BaseCase(self))
    }

    /// Once the sweep is built, the elements' own procedures serve only for base cases.
    pub fn forbid_recursion(&self, program: &mut Program) {
        for read in &self.dependences {
            read.position.block_mut(program).steps[read.position.step].op = Op::Fail(self.demand());
        }
    }

    pub fn get(&self, builder: &mut Builder, table: Reg, equation: usize, index: Vec<Atom>, route: Route) -> Vec<Atom> {
        let values = builder.value(Op::Get { table, index, route }, &Type::record(self.cell_types(equation)));
        for reg in values.iter().filter_map(|value| value.reg()) {
            if let Some(narrow) = self.narrow.filter(|_| builder.program.ty(reg.into()) == Type::Int) {
                builder.program[reg].range = Interval { low: -1 << narrow.bits, high: (1 << narrow.bits) - 1 };
            }
        }
        values
    }

    pub fn cell_types(&self, equation: usize) -> Vec<Type> {
        self.system.equations[equation]
            .result
            .leaves()
            .into_iter()
            .chain(self.has_holes.then_some(Type::Bool))
            .collect()
    }

    /// The element in a cell, which must not be a hole.
    pub fn value_of(&self, builder: &mut Builder, mut cell: Vec<Atom>) -> Vec<Atom> {
        if let Some(defined) = cell.pop_if(|_| self.has_holes) {
            builder.check(defined, self.demand());
        }
        cell
    }

    pub fn in_table_order<T: Clone>(&self, equation: usize, index: &[T]) -> Vec<T> {
        self.axes[equation].iter().map(|axis| index[axis.index].clone()).collect()
    }

    /// Adds the right side of an equation at an index. That of a `swept` cell is in the domain, and may be unneeded.
    pub fn element(
        &self,
        builder: &mut Builder,
        equation: usize,
        index: &[Atom],
        swept: bool,
        reads: &mut dyn Rewrite,
    ) -> Vec<Atom> {
        let equation = &self.system.equations[equation];
        let mut element = builder.program[equation.element].clone();
        element.body.steps.retain(|step| !swept || !is_domain_check(step, equation, &element.params));
        let mut copier = Copier::default();
        copier.impatient = Some(self.system.key);
        copier.bind(&element.params, index);
        copier.steps(builder, &element.body, reads)
    }
}

/// An element beyond the guards must not recurse.
struct BaseCase<'a>(&'a Plan);

impl Rewrite for BaseCase<'_> {
    fn rewrite(&mut self, _: &mut Copier, builder: &mut Builder, step: &Step) -> Option<Vec<Atom>> {
        let Op::Read { equation, .. } = step.op else { return None };
        let ty = || &self.0.system.equations[equation].result;
        self.0.is_own_read(&step.op).then(|| builder.value(Op::Fail(self.0.demand()), ty()))
    }
}
