//! Estimates of work, in simple operations, which decide how many threads a space deserves.
//!
//! An estimate is a float that the code computes from the sizes that it has at hand. It is a constant where those are.

use crystal_core::Prim;
use crystal_loops::{Binary, Unary, Value};
use crystal_machine::{Atom, Axis, Block, Op, ProcId, Reg};

use super::Lowerer;

/// The guess for a loop or a collective whose size is not known before the space starts.
const UNKNOWN_TRIPS: f64 = 256.0;
const RECURSION: f64 = 65536.0;
const LIBRARY_CALL: f64 = 20.0;

impl Lowerer<'_> {
    /// The work of one run of a block, from the values of the `visible` registers.
    pub(super) fn work(&mut self, block: &Block, visible: &[Reg]) -> Value {
        let code = self.code;
        let (mut fixed, mut varying) = (1.0, Vec::new());
        for step in &block.steps {
            fixed += match step.op {
                Op::Compute { prim: Prim::Elementary(_) | Prim::Power | Prim::PowerMod | Prim::Random, .. } => {
                    LIBRARY_CALL
                }
                Op::Read { .. } => LIBRARY_CALL,
                Op::Collective(..) | Op::Scan { .. } => UNKNOWN_TRIPS / 4.0,
                Op::Call { proc, .. } => self.cost(proc),
                _ => 1.0,
            };
            for inner in step.op.blocks() {
                let mut work = self.work(inner, visible);
                for axis in step.op.axes() {
                    work = code.mul(work, self.trips(axis, visible));
                }
                if let Op::Iterate { axis: None, .. } = step.op {
                    work = code.mul(work, UNKNOWN_TRIPS);
                }
                match code.known_float(work) {
                    Some(known) => fixed += known,
                    None => varying.push(work),
                }
            }
        }
        varying.into_iter().fold(code.value(fixed), |sum, work| code.add(sum, work))
    }

    fn cost(&mut self, proc: ProcId) -> f64 {
        if self.facts.recursive.contains(&proc) {
            return RECURSION;
        }
        if !self.costs.contains_key(&proc) {
            let work = self.work(&self.program[proc].body, &[]);
            self.costs.insert(proc, self.code.known_float(work).unwrap_or(RECURSION));
        }
        self.costs[&proc]
    }

    fn trips(&mut self, axis: &Axis, visible: &[Reg]) -> Value {
        let code = self.code;
        let most = (self.range(axis.high.value).high as f64 - self.range(axis.low.value).low as f64).max(1.0);
        match (self.roughly(axis.low.value, visible), self.roughly(axis.high.value, visible)) {
            (Some(low), Some(high)) if code.known(low).and(code.known(high)).is_none() => {
                code.unary(Unary::IntToFloat, code.max(code.sub(high, low), 1))
            }
            (Some(_), Some(_)) => code.value(most),
            _ => code.value(most.min(UNKNOWN_TRIPS)),
        }
    }

    /// The value of an int, if that follows simply from visible registers. It may have wrapped.
    fn roughly(&mut self, atom: Atom, visible: &[Reg]) -> Option<Value> {
        let Some(reg) = atom.reg().filter(|reg| !visible.contains(reg)) else { return Some(self.word(atom)) };
        match &self.facts.definitions.get(&reg)?.op {
            Op::Size(tuple) if visible.contains(tuple) => Some(self.words(*tuple)[1]),
            Op::Compute { prim: prim @ (Prim::Add | Prim::Subtract), args, .. } if args[1].int().is_some() => {
                let op = if *prim == Prim::Add { Binary::Add } else { Binary::Subtract };
                Some(self.code.binary(op, self.roughly(args[0], visible)?, self.word(args[1])))
            }
            _ => None,
        }
    }

    /// The work of `count` processors.
    pub(super) fn times(&self, work: Value, count: Value) -> Value {
        self.code.mul(work, self.code.unary(Unary::IntToFloat, count))
    }

    /// The first two arguments of the functions that share work out: its grains, and the number of threads.
    pub(super) fn sharing(&self, work: Value) -> [Value; 2] {
        [self.code.mul(work, 1.0 / self.options.grain() as f64), self.code.value(self.options.workers())]
    }
}
