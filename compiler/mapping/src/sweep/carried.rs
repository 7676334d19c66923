//! Equations of one index that look back only a few steps need no table: the loop carries those steps as its state.
//! So their elements may be tuples and sets of any size, and a step's memory is freed once it is out of reach.

use crystal_machine::{Atom, Block, Builder, Op, Reg};
use crystal_value::Type;

use crate::plan::Plan;
use crate::plan::schedule::{Dependence, Nest};
use crate::rewrite::arithmetic::Arithmetic;
use crate::sweep::Sweep;

/// For each equation, the leaves of its last steps, latest first.
pub struct Carried(Vec<Vec<Vec<Atom>>>);

impl Carried {
    fn new(plan: &Plan, steps: usize, state: &[Reg]) -> Carried {
        let mut state = state.iter().map(|&reg| Atom::Reg(reg));
        let mut step = |ty: &Type| state.by_ref().take(ty.leaves().len()).collect();
        Carried(
            plan.system.equations.iter().map(|equation| (0..steps).map(|_| step(&equation.result)).collect()).collect(),
        )
    }

    /// `current` has the values that equations have so far in this step.
    pub fn read(&self, plan: &Plan, read: &Dependence, current: &[(usize, Vec<Atom>)]) -> Vec<Atom> {
        match plan.time().and_then(|time| time.distance(read).as_constant()).expect("its distances are constant") {
            0 => current.iter().find(|cell| cell.0 == read.source).expect("a source comes first").1.clone(),
            age => self.0[read.source][age as usize - 1].clone(),
        }
    }
}

impl Sweep<'_> {
    /// Adds the loop, and gives its last step and then its last state.
    pub fn carry(&mut self, builder: &mut Builder, steps: usize) -> Vec<Atom> {
        let plan = self.plan;
        let [Nest::Sequential(time, cells)] = &plan.nests[..] else { unreachable!("only a loop carries state") };
        let one_step = plan.system.equations.iter().map(|equation| equation.result.leaves());
        let types: Vec<_> = one_step.flat_map(|leaves| vec![leaves; steps].concat()).collect();
        let (axis, state) = (self.axis(builder, time), builder.value_regs(types.clone()));
        let initial = types.iter().map(|ty| builder.blank(ty)).collect();
        let Carried(mut next) = Carried::new(plan, steps, &state);
        self.carried = Some(Carried(next.clone()));
        let mut body = self.along(builder, &[(time, axis)], |this, builder| {
            for cell in cells {
                let &Nest::Cell(equation) = cell else { unreachable!("there is one index") };
                let (inside, index) = (this.is_inside(builder, equation), this.index(equation));
                let then = builder.block(|builder| plan.element(builder, equation, &index, true, this));
                let values =
                    builder.branch(inside, then, Block { steps: Vec::new(), results: next[equation][0].clone() });
                this.forwarded.push((equation, values.clone()));
                next[equation].pop();
                next[equation].insert(0, values);
            }
        });
        body.results = [vec![true.into()], next.concat().concat()].concat();
        let last = builder.value(Op::Iterate { axis: Some(axis), state, initial, body }, &Type::record(types));
        [vec![if axis.down { axis.low.value } else { axis.high.value }], last].concat()
    }
}

/// An element among the last `kept`, from what [`Sweep::carry`] gave.
pub fn pick(
    builder: &mut Builder,
    plan: &Plan,
    held: &[Reg],
    (steps, kept): (usize, usize),
    equation: usize,
    index: Atom,
) -> Vec<Atom> {
    let Carried(mut state) = Carried::new(plan, steps, &held[1..]);
    let mut ages = state.swap_remove(equation).into_iter().take(kept);
    let latest = ages.next().expect("a step is kept");
    let down = plan.time().is_some_and(|time| time.down);
    (1..).zip(ages).fold(latest, |newer, (age, older)| {
        let own_age = if down { builder.sub(index, held[0]) } else { builder.sub(held[0], index) };
        let is_newer = builder.less(own_age, age);
        newer.into_iter().zip(older).map(|(newer, older)| builder.select(is_newer, newer, older)).collect()
    })
}
