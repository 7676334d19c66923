//! Calls of functions and reads of equations, and the procedures that they need.

use crystal_core::{self as core, Cause, DefId, DefKind, Expr, Place, Start};
use crystal_machine::{Atom, Equation, Failure, Kind, Op, Proc, ProcId, Reg, Shown, StartKind, System, SystemId};

use crate::scope::{Entry, Instance};
use crate::summary::conjuncts;
use crate::{Leaves, Translator};

impl<'a> Translator<'a> {
    pub(crate) fn call(&mut self, id: DefId, args: Vec<Leaves>) -> Leaves {
        let (core, span) = (self.core, self.builder.span);
        let def = &core[id];
        if let DefKind::Constant = def.kind {
            return self.constant(id);
        }
        let describe = |_: &Self| {
            let show =
                |(&param, leaves): (&core::Var, &Leaves)| Shown { ty: core[param].ty.clone(), leaves: leaves.clone() };
            Some((Place::Call { name: def.name.clone(), span }, def.params.iter().zip(&args).map(show).collect()))
        };
        self.traced(describe, |this| {
            let enter = |this: &mut Self| {
                def.params.iter().zip(&args).for_each(|(&param, value)| this.scopes.bind(param, value.clone()));
                this.check_domain(id);
            };
            if let Some(relation) = this.relation(id) {
                enter(this);
                return this.related(&relation);
            }
            if let Some(relaxation) = this.relaxation(id) {
                enter(this);
                return this.relaxed(&relaxation);
            }
            if this.summary.is_expanded(id) {
                enter(this);
                return this.certain(&def.body);
            }
            if let Some(value) = this.without_demand(id, &args.concat()) {
                return value;
            }
            if let Some((operands, system)) = this.subset_and_member(id).zip(this.system_of(id)) {
                this.scoped(|this| {
                    enter(this);
                    this.assume_member(operands, system);
                });
            }
            let op = match &def.kind {
                DefKind::Equation(equation) if !this.is_loop(id) => {
                    let position = this.members(equation.system).iter().position(|&member| member == id);
                    let slot = this.system(id, equation.system);
                    Op::Read { slot, equation: position.expect("a member of its system"), index: args.concat() }
                }
                _ => Op::Call { proc: this.function(id), args: args.concat() },
            };
            this.builder.value(op, &def.body.ty)
        })
    }

    /// An element of a linear recursion, where no other call will want the elements on the way to it.
    fn without_demand(&mut self, id: DefId, index: &[Atom]) -> Option<Leaves> {
        let system = self.system_of(id)?;
        let is_lone = self.scopes.last_unrepeated(self.home_of(id).depth) == self.scopes.depth();
        if !is_lone || !self.is_traceback(id) {
            return self.chained(id, index);
        }
        let traceback = |this: &mut Self| this.traceback(id, index);
        // Only evaluation on demand can name the calls that led to a failure.
        Some(if self.options.traced { self.guessing(system, traceback) } else { traceback(self) })
    }

    /// The value of a definition whose parameters are bound.
    fn element(&mut self, id: DefId) -> Leaves {
        self.check_domain(id);
        self.certain(&self.core[id].body)
    }

    pub(crate) fn check_domain(&mut self, id: DefId) {
        let def = &self.core[id];
        if let DefKind::Equation(core::Equation { domain: Some(domain), .. }) = &def.kind {
            let conditions = conjuncts(domain);
            conditions.iter().for_each(|condition| self.scopes.expect(condition));
            for condition in conditions {
                let holds = self.scalar(condition, crystal_value::Type::Bool);
                let arguments = def.params.iter().map(|&param| self.shown(param)).collect();
                let outer = std::mem::replace(&mut self.builder.span, domain.span);
                let cause = Cause::OutsideDomain { equation: def.name.clone() };
                self.builder.check(holds, Failure::Undefined(cause, arguments));
                self.builder.span = outer;
            }
        }
    }

    /// Fills in a procedure that has the parameters of a definition.
    fn define(&mut self, proc: ProcId, id: DefId, many: bool, build: impl FnOnce(&mut Self, &[Reg]) -> Leaves) {
        let def = &self.core[id];
        let mut params = Vec::new();
        let body = self.block(Entry::Proc { many }, |this| {
            this.builder.span = def.span;
            params = this.bind_parameters(&def.params);
            build(this, &params)
        });
        let proc = &mut self.builder.program[proc];
        (proc.params, proc.body) = (params, body);
    }

    fn declare(&mut self, name: String) -> ProcId {
        self.builder.program.new_proc(Proc { name, ..Proc::default() })
    }

    fn function(&mut self, id: DefId) -> ProcId {
        let home = self.home_of(id);
        if let Some(&Instance::Proc(proc)) = self.scopes.instances.get(&(home, id)) {
            return proc;
        }
        let proc = self.declare(self.core[id].name.clone());
        self.scopes.instances.insert((home, id), Instance::Proc(proc));
        self.at_depth(home.depth, |this| {
            this.define(proc, id, false, |this, params| {
                let arguments: Leaves = params.iter().map(|&reg| reg.into()).collect();
                if this.is_traceback(id) {
                    this.traceback(id, &arguments)
                } else if this.is_loop(id) {
                    this.tail_loop(id, &arguments)
                } else {
                    this.element(id)
                }
            });
        });
        proc
    }

    fn members(&self, system: core::SystemId) -> Vec<DefId> {
        self.core[system].equations.iter().copied().filter(|&member| !self.summary.is_expanded(member)).collect()
    }

    /// The slot of the system that an equation belongs to, opened in the frame of its anchor.
    fn system(&mut self, member: DefId, key: core::SystemId) -> Reg {
        let (core, home) = (self.core, self.home_of(member));
        let (members, recursive) = (&self.members(key), core[key].recursive);
        if let Some(&Instance::Slot(slot)) = self.scopes.instances.get(&(home, members[0])) {
            return slot;
        }
        let program = &mut self.builder.program;
        let id = SystemId(program.systems.len() as u32);
        program.systems.push(System { key, recursive, equations: Vec::new() });
        let slot = program.new_reg(Kind::System(id), Some(core[members[0]].name.clone()));
        self.scopes.instances.insert((home, members[0]), Instance::Slot(slot));
        let greatest_rank = members.iter().map(|&member| core[member].params.len()).max();
        self.at_depth(home.depth, |this| {
            for &member in members {
                let rank = core[member].params.len();
                let equation = this.equation(member, rank > 0 && Some(rank) == greatest_rank);
                this.builder.program[id].equations.push(equation);
            }
            this.builder.push(vec![slot], Op::Open);
        });
        slot
    }

    fn equation(&mut self, id: DefId, many: bool) -> Equation {
        let core = self.core;
        let def = &core[id];
        let DefKind::Equation(equation) = &def.kind else { unreachable!("a system holds only equations") };
        let element = self.declare(def.name.clone());
        self.define(element, id, many, |this, _| {
            let is_meant = this.subset_and_member(id).map_or(true.into(), |operands| this.is_member(operands));
            this.branch(is_meant, |this, is_meant| if is_meant { this.element(id) } else { this.blanks(&def.body.ty) })
        });
        let start: Option<(StartKind, &'a Expr)> = match &equation.start {
            Start::None => None,
            Start::Default(value) => Some((StartKind::Default, value)),
            Start::From(value) => Some((StartKind::From, value)),
        };
        let start = start.map(|(kind, value)| {
            let proc = self.declare(format!("{}.start", def.name));
            self.define(proc, id, many, |this, _| this.certain_as(value, &def.body.ty));
            (kind, proc)
        });
        Equation {
            name: def.name.clone(),
            span: def.span,
            params: def.params.iter().map(|&param| core[param].ty.clone()).collect(),
            result: def.body.ty.clone(),
            declared: equation.domain.is_some(),
            element,
            start,
            bounds: None,
        }
    }
}
