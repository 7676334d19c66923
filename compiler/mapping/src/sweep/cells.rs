//! Builds the cell of a sweep: its guard, a copy of the right side that reads the tables, and its store.

use crystal_core::{Comparison, Prim};
use crystal_machine::{Atom, Block, Builder, Op, Reg, Route, Step};

use crate::analysis::affine::Affine;
use crate::analysis::facts::Facts;
use crate::analysis::routes;
use crate::analysis::terms::Node;
use crate::plan::schedule::Dependence;
use crate::rewrite::arithmetic::Arithmetic;
use crate::rewrite::copy::{Copier, PATIENCE, Rewrite};
use crate::sweep::Sweep;
use crate::sweep::access::Access;
use crate::sweep::holes::tolerate;

impl Sweep<'_> {
    /// Whether the bound indices are among those of an equation that are swept.
    pub fn is_inside(&mut self, builder: &mut Builder, equation: usize) -> Atom {
        let domain = &self.plan.domains[equation];
        let mut inside = true.into();
        for constraint in domain.all_constraints() {
            let holds = self.terms.compute_holds(constraint, &self.bindings, builder);
            inside = builder.compute(Prim::And, &[inside, holds]);
        }
        for &filter in &domain.filters {
            let then = builder.block(|builder| vec![self.terms.compute_term(filter, &self.bindings, builder)]);
            inside = builder.branch(inside, then, Block { steps: Vec::new(), results: vec![false.into()] })[0];
        }
        inside
    }

    pub fn index(&self, equation: usize) -> Vec<Atom> {
        self.plan.domains[equation].indices.iter().map(|index| self.bindings[index]).collect()
    }

    /// One cell of each of some equations that have the same domain.
    pub fn cells(&mut self, builder: &mut Builder, equations: &[usize]) {
        let (plan, inside) = (self.plan, self.is_inside(builder, equations[0]));
        builder.begin();
        for &equation in equations {
            let index = self.index(equation);
            let mut element = builder.block(|builder| plan.element(builder, equation, &index, true, self));
            if plan.has_holes {
                element = tolerate(builder, element, plan.system.key);
            }
            let (cell, at) = (builder.splice(element), plan.in_table_order(equation, &index));
            builder.push(Vec::new(), Op::Put { table: self.tables[equation], index: at, values: cell.clone() });
            if let Some(merge) = plan.fused.as_ref().filter(|merge| merge.equation == equation) {
                merge.take(builder, &index, &cell);
            }
            self.forwarded.push((equation, cell));
        }
        self.forwarded.clear();
        let then = builder.end(Vec::new());
        builder.branch(inside, then, Block::default());
    }

    fn read(&mut self, builder: &mut Builder, read: &Dependence, index: &[Atom]) -> Vec<Atom> {
        let (plan, equation) = (self.plan, read.source);
        if let Some(side) = &read.hoped {
            let own = self.index(read.reader)[side.indices[&read.reader]];
            let comparison = if side.down { Comparison::Greater } else { Comparison::Less };
            let earlier = builder.compare(index[side.indices[&equation]], comparison, own);
            builder.check(earlier, plan.demand());
        }
        let access = Access { equation, index, forms: &read.index, facts: &read.facts };
        if let Some(carried) = &self.carried {
            let values = carried.read(plan, read, &self.forwarded);
            return plan.access(builder, self.terms, access, |_| values);
        }
        let (own, source) = (plan.in_table_order(read.reader, &read.own), plan.in_table_order(equation, &read.index));
        let route = routes::classify(self.terms, &own, &source);
        if let Some((_, cell)) = self.forwarded.iter().find(|cell| cell.0 == equation && own.len() == source.len())
            && matches!(&route, Route::Shift(offsets) if offsets.iter().all(|&offset| offset == 0))
        {
            return plan.value_of(builder, cell.clone());
        }
        let (mut table, mut at) = (self.tables[equation], plan.in_table_order(equation, index));
        if self.pivots.is_some() && source[1] != own[1] {
            table = self.saved(&mut at);
        } else if let Some(depth) = self.before_data_guards.filter(|_| self.is_safe_unguarded(read, &route)) {
            let inner = builder.suspend(depth);
            let at = source.iter().map(|form| self.compute(builder, form)).collect();
            let cell = plan.get(builder, table, equation, at, route);
            builder.resume(inner);
            return plan.value_of(builder, cell);
        }
        plan.access(builder, self.terms, access, |builder| {
            let cell = plan.get(builder, table, equation, at, route);
            plan.value_of(builder, cell)
        })
    }

    /// A loop such as `0 <= k < 2^i` can make a cell that nothing needs cost far more than all that are needed. A cell
    /// with so long a loop loses nothing by being computed on demand.
    fn limit_steep_loops(&mut self, copier: &Copier, builder: &mut Builder, step: &Step) {
        for end in step.op.axes().into_iter().flat_map(|axis| [axis.low.value, axis.high.value]) {
            let (form, terms) = (self.terms.affine_of(end), &*self.terms);
            let is_index = |reg: &Reg| self.plan.domains.iter().any(|domain| domain.params.contains(reg));
            let is_steep = |term| {
                matches!(terms.node(term), Node::Compute(Prim::Power | Prim::Multiply, _))
                    && terms.regs(term).iter().any(is_index)
            };
            if form.terms().any(is_steep) {
                let (above, below) =
                    (builder.less(-PATIENCE, copier.atom(end)), builder.less(copier.atom(end), PATIENCE));
                let modest = builder.both(above, below);
                builder.check(modest, self.plan.demand());
            }
        }
    }

    /// Whether a form depends on the element only through its indices.
    fn is_about_indices(&self, form: &Affine) -> bool {
        let is_local = |reg| {
            let in_element =
                |params: &[_]| !params.contains(&reg) && self.terms.owner(reg) == self.terms.owner(params[0]);
            self.plan.domains.iter().any(|domain| in_element(&domain.params))
        };
        !form.terms().any(|term| self.terms.regs(term).iter().copied().any(is_local))
    }

    fn tells_of_indices(&mut self, condition: Atom) -> bool {
        let (condition, mut facts) = (self.terms.of(condition), [Facts::default(), Facts::default()]);
        facts.iter_mut().zip([true, false]).for_each(|(facts, outcome)| facts.assume(self.terms, condition, outcome));
        facts.iter().flat_map(|facts| facts.holds.iter().chain(&facts.differs)).any(|form| self.is_about_indices(form))
    }

    /// Whether a neighbour is swept, and earlier, whatever the guards on data say. It can then be read before them,
    /// which leaves them a choice between values and not a branch or a mask.
    fn is_safe_unguarded(&self, read: &Dependence, route: &Route) -> bool {
        let (plan, source) = (self.plan, &self.plan.domains[read.source]);
        let is_earlier = match route {
            Route::Shift(_) => true,
            Route::CyclicShift => plan.time().is_some_and(|time| time.distance(read).as_constant() > Some(0)),
            _ => false,
        };
        let known = read.facts.holds.iter().filter(|fact| self.is_about_indices(fact));
        let facts = || Facts::of(known.chain(plan.domains[read.reader].all_constraints()).cloned().collect());
        is_earlier
            && read.position.proc == plan.system.equations[read.reader].element
            && source.filters.is_empty()
            && read.index.iter().all(|form| self.is_about_indices(form))
            && Some(facts()).is_some_and(|facts| {
                source.all_constraints().all(|it| source.admits(self.terms, &facts, it, &read.index))
            })
    }
}

impl Rewrite for Sweep<'_> {
    fn rewrite(&mut self, copier: &mut Copier, builder: &mut Builder, step: &Step) -> Option<Vec<Atom>> {
        let outer = self.before_data_guards;
        self.before_data_guards = match step.op {
            Op::Read { ref index, .. } => {
                let read = self.plan.dependences.iter().find(|read| read.result == step.results.first().copied())?;
                return Some(self.read(builder, read, &copier.atoms(index)));
            }
            Op::Check { condition, .. } => {
                self.before_data_guards = outer.filter(|_| !self.tells_of_indices(condition));
                return None;
            }
            Op::If { condition, .. } if !self.tells_of_indices(condition) => outer.or(Some(builder.depth())),
            _ => None,
        };
        self.limit_steep_loops(copier, builder, step);
        let results = copier.step(builder, step, self);
        self.before_data_guards = outer;
        Some(results)
    }
}
