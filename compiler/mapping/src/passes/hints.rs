//! Gives a system that stays on demand the box of its domain, so that its table can be dense.

use crystal_machine::{Builder, Proc, SystemId};
use crystal_value::Type;

use crate::analysis::domain::Domain;
use crate::analysis::reads::{Position, Visible};
use crate::analysis::terms::{Bindings, Terms};

pub fn add_bounds(builder: &mut Builder, terms: &mut Terms, system: SystemId, open: &Position) {
    let visible = Visible::at(&builder.program, terms, open);
    for (at, equation) in builder.program[system].equations.clone().into_iter().enumerate() {
        let domain = Domain::declared(&builder.program, terms, &equation);
        if domain.params.is_empty() || domain.params.iter().any(|&index| builder.program.ty(index.into()) != Type::Int)
        {
            continue;
        }
        let sides = (0..domain.params.len()).flat_map(|index| [(index, -1), (index, 1)]);
        let bound =
            |(index, side)| domain.bound(terms, index, side, &[]).filter(|bound| visible.has_form(terms, bound));
        let Some(bounds) = sides.map(bound).collect::<Option<Vec<_>>>() else { continue };
        builder.span = equation.span;
        let body = builder
            .block(|builder| bounds.iter().map(|bound| terms.compute(bound, &Bindings::default(), builder)).collect());
        let proc =
            builder.program.new_proc(Proc { name: format!("{}.bounds", equation.name), body, ..Proc::default() });
        builder.program[system].equations[at].bounds = Some(proc);
    }
}
