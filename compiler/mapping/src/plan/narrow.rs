//! Chooses a range for int cells in which the right side cannot overflow a 32-bit lane. It is only a guess, which
//! each `Put` checks.

use crystal_core::Prim;
use crystal_machine::{Atom, Block, Collector, Op, Port, Program, Reg, System};
use rustc_hash::FxHashMap;

/// Below this, a range that suits the lanes would too often prove wrong.
const FEWEST_BITS: u8 = 24;
const MOST_BITS: u8 = 30;

pub fn bits(program: &Program, system: &System) -> u8 {
    let mut gains = Gains::default();
    system.equations.iter().for_each(|equation| gains.block(&program[equation.element].body));
    let spare = gains.of_reg.values().max().map_or(0, |gain| gain.next_power_of_two().ilog2());
    (31u32.saturating_sub(spare) as u8).clamp(FEWEST_BITS, MOST_BITS)
}

/// For each int, how many times larger than a cell it can be. Any value in memory counts as a cell.
#[derive(Default)]
struct Gains {
    of_reg: FxHashMap<Reg, u64>,
    of_port: FxHashMap<Port, u64>,
}

impl Gains {
    fn of(&self, atom: Atom) -> u64 {
        atom.reg().and_then(|reg| self.of_reg.get(&reg).copied()).unwrap_or(0)
    }

    fn greatest<'a>(&self, atoms: impl IntoIterator<Item = &'a Atom>) -> u64 {
        atoms.into_iter().map(|&atom| self.of(atom)).max().unwrap_or(0)
    }

    fn block(&mut self, block: &Block) {
        for step in &block.steps {
            step.op.blocks().into_iter().for_each(|inner| self.block(inner));
            let gain = match &step.op {
                Op::Read { .. } | Op::Fetch { .. } | Op::Get { .. } => 1,
                Op::Compute { prim: Prim::Add | Prim::Subtract, args, .. } => self.of(args[0]) + self.of(args[1]),
                Op::Compute { prim: Prim::Multiply, args, .. } => {
                    let factor = args.iter().find_map(|arg| arg.int()).map_or(1, i64::unsigned_abs);
                    self.greatest(args).saturating_mul(factor)
                }
                Op::Compute { prim: Prim::Min | Prim::Max | Prim::Negate | Prim::Abs, args, .. } => self.greatest(args),
                Op::Select(_, then, otherwise) => self.greatest([then, otherwise]),
                Op::Send { port, values } => {
                    self.of_port.insert(*port, self.greatest(values));
                    0
                }
                Op::Collect { port, collector: Collector::Merge { .. }, .. } => self.of_port.remove(port).unwrap_or(0),
                op => self.greatest(op.blocks().into_iter().flat_map(|inner| &inner.results)),
            };
            self.of_reg.extend(step.results.iter().map(|&result| (result, gain.min(1 << 32))));
        }
    }
}
