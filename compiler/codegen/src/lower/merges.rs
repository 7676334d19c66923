//! How two values are merged, for reductions, scans and beta operations alike.

use crystal_core::Prim;
use crystal_loops::Value;
use crystal_machine::{Merge, Reg};
use crystal_value::Type;

use super::Lowerer;

impl<'a> Lowerer<'a> {
    /// The value that leaves any other as it is.
    pub(super) fn identity(&self, prim: Prim, leaf: &Type) -> Value {
        self.scalar(prim.identity(leaf))
    }

    pub(super) fn identities(&self, prims: &[Prim], ty: &Type) -> Vec<Value> {
        prims.iter().zip(ty.leaves()).map(|(&prim, leaf)| self.identity(prim, &leaf)).collect()
    }

    pub(super) fn merge(&mut self, merge: &'a Merge, ty: &Type, a: &[Value], b: &[Value]) -> Vec<Value> {
        match merge {
            Merge::Leafwise(prims) => self.merge_leaves(prims, ty, a, b),
            Merge::Function { left, right, body, .. } => {
                self.bind(left, a);
                self.bind(right, b);
                self.uncounted(|this| this.frame(body, this.top()))
            }
        }
    }

    pub(super) fn merge_leaves(&mut self, prims: &[Prim], ty: &Type, a: &[Value], b: &[Value]) -> Vec<Value> {
        let pairs = a.iter().zip(b).map(|(&a, &b)| [a, b]);
        prims
            .iter()
            .zip(ty.leaves())
            .zip(pairs)
            .map(|((&prim, leaf), pair)| self.compute(prim, &leaf, &pair, true))
            .collect()
    }

    /// The wrapping sum of two ints, and how many times 2^64 it falls short.
    pub(super) fn add_with_carry(&self, a: Value, b: Value) -> (Value, Value) {
        let code = self.code;
        let sum = code.add(a, b);
        let wrapped = code.lt(code.and(code.xor(a, sum), code.xor(b, sum)), 0);
        (sum, code.select(wrapped, code.select(code.lt(b, 0), -1, 1), 0))
    }

    /// The registers that a merge reads from outside it.
    pub(super) fn merge_captures(&self, merge: &Merge) -> Vec<Reg> {
        let Merge::Function { left, right, body, .. } = merge else { return Vec::new() };
        let mut regs = self.program.free_regs(body);
        regs.retain(|reg| !left.contains(reg) && !right.contains(reg));
        regs
    }
}
