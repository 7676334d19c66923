//! Changes to a program at positions that were found before any of them.

use std::collections::BTreeMap;

use crystal_machine::{Atom, Block, Builder, Kind, Op, Program, Reg, Step};
use rustc_hash::FxHashMap;

use crate::analysis::reads::Position;

/// What happens to one step. Edits are gathered first, since each would move the steps after it.
#[derive(Default)]
pub struct Edit {
    pub before: Vec<Step>,
    pub removed: bool,
    /// Splits a `Map` after its first axis, and runs these steps between the two.
    pub inside_map: Vec<Step>,
}

#[derive(Default)]
pub struct Edits(BTreeMap<Position, Edit>);

impl Edits {
    pub fn at(&mut self, position: &Position) -> &mut Edit {
        self.0.entry(position.clone()).or_default()
    }

    /// Puts what `build` adds just before a step.
    pub fn insert<T>(
        &mut self,
        builder: &mut Builder,
        position: &Position,
        build: impl FnOnce(&mut Builder) -> T,
    ) -> T {
        builder.begin();
        let result = build(builder);
        self.at(position).before.extend(builder.end(Vec::new()).steps);
        result
    }

    /// Inner and later steps go first, so that the positions of the others stay true.
    pub fn apply(self, program: &mut Program) {
        for (position, Edit { before, removed, inside_map }) in self.0.into_iter().rev() {
            if !inside_map.is_empty() {
                let mut map = position.block_mut(program).steps.remove(position.step);
                split_map(program, &mut map, 1, inside_map);
                position.block_mut(program).steps.insert(position.step, map);
            }
            position.block_mut(program).steps.splice(position.step..position.step + usize::from(removed), before);
        }
    }
}

/// Nests a `Map` after its first few axes, and runs these steps between the two.
pub fn split_map(program: &mut Program, step: &mut Step, outer: usize, mut steps: Vec<Step>) {
    let whole = program.ty(step.results[0].into());
    let ty = (0..outer).fold(&whole, |ty, _| ty.element().expect("a map gives a tuple for each axis"));
    let row = program.new_reg(Kind::Value(ty.clone()), None);
    let Op::Map { space, body } = &mut step.op else { unreachable!("only a map is split") };
    let op = Op::Map { space: space.split_off(outer), body: std::mem::take(body) };
    steps.push(Step { results: vec![row], op, span: step.span });
    *body = Block { steps, results: vec![row.into()] };
}

/// Replaces every use of some registers.
pub fn rename(program: &mut Program, renames: &FxHashMap<Reg, Atom>) {
    let resolve = |mut atom: Atom| {
        while let Some(&next) = atom.reg().and_then(|reg| renames.get(&reg)) {
            atom = next;
        }
        atom
    };
    for proc in program.reachable() {
        program[proc].body.substitute(&resolve);
    }
}
