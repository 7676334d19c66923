//! Checks that each value is defined once and in scope where it is used, and that operands, results and calls have
//! the right types. It knows nothing of memory, so it checks neither addresses nor [`Order::Independent`].

use crate::ir::*;
use crate::text::list;

/// Describes the first mistake, if there is one.
pub fn verify(module: &Module) -> Result<(), String> {
    module.functions.iter().try_for_each(|function| {
        let states = vec![State::Undefined; function.types.len()];
        let mut verifier = Verifier { module, function, states };
        let c_like = function.results.is_empty() && verifier.types(&function.params).iter().all(|&ty| ty == Ty::Int);
        require(!function.entry || c_like, "an entry takes ints and has no results")
            .and_then(|()| verifier.block(&function.params, &function.body, &function.results))
            .map_err(|mistake| format!("in `{}`: {mistake}", function.name))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible,
    Gone,
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    states: Vec<State>,
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn truth_of(ty: Ty) -> Ty {
    if let Ty::Vector(lane, count) = ty { Ty::Vector(lane.mask(), count) } else { Ty::Bool }
}

impl Verifier<'_> {
    fn types(&self, values: &[Value]) -> Vec<Ty> {
        values.iter().map(|&value| self.function.type_of(value)).collect()
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|value| match self.states.get_mut(value.0 as usize) {
            Some(state @ State::Undefined) => {
                *state = State::Visible;
                Ok(())
            }
            _ => Err(format!("{value} is defined twice, or has no type")),
        })
    }

    fn visible(&self, values: &[Value]) -> Result<(), String> {
        let missing = values.iter().find(|value| self.states.get(value.0 as usize) != Some(&State::Visible));
        missing.map_or(Ok(()), |value| Err(format!("{value} is not in scope")))
    }

    fn expect(&self, values: &[Value], types: &[Ty]) -> Result<(), String> {
        if self.types(values) == types {
            return Ok(());
        }
        Err(format!("({}) should be ({}), not ({})", list(values), list(types), list(self.types(values))))
    }

    fn block(&mut self, params: &[Value], block: &Block, results: &[Ty]) -> Result<(), String> {
        self.define(params)?;
        for inst in &block.insts {
            let mut operands = Vec::new();
            inst.op.operands(|value| operands.push(value));
            self.visible(&operands)?;
            self.inst(inst)?;
            self.define(&inst.results)?;
        }
        self.visible(&block.results)?;
        self.expect(&block.results, results)?;
        for value in params.iter().chain(block.insts.iter().flat_map(|inst| &inst.results)) {
            self.states[value.0 as usize] = State::Gone;
        }
        Ok(())
    }

    fn address(&self, address: Address) -> Result<(), String> {
        [address.base].iter().chain(&address.index).try_for_each(|&value| self.expect(&[value], &[Ty::Int]))
    }

    fn access(&self, Access { address, cell, mask }: Access, vector: Ty) -> Result<(), String> {
        require(vector.lane() == Some(cell.lane()), "a vector has the lanes of its cells")?;
        let indices = address.index.filter(|&index| self.function.type_of(index) != Ty::Int);
        self.address(Address { index: address.index.filter(|_| indices.is_none()), ..address })?;
        require(cell.bytes() >= 4 || indices.is_none(), "bools and shorts are not gathered")?;
        mask.iter().chain(&indices).try_for_each(|&value| self.expect(&[value], &[truth_of(vector)]))
    }

    fn callee(&self, id: FunctionId) -> Result<&Function, String> {
        self.module.functions.get(id.0 as usize).ok_or_else(|| format!("there is no {id}"))
    }

    fn inst(&mut self, Inst { results, op }: &Inst) -> Result<(), String> {
        let (function, declared) = (self.function, self.types(results));
        let ty = |value: &Value| function.type_of(*value);
        let first = declared.first().copied().unwrap_or(Ty::Bool);
        let types = match op {
            Op::Bool(_) => vec![Ty::Bool],
            Op::Int(_) | Op::Local(_) | Op::StackPointer => vec![Ty::Int],
            Op::Float(_) => vec![Ty::Float],
            Op::Unary(op, value) => {
                let (from, to) = match op {
                    Unary::BoolToInt => (Ty::Bool, Ty::Int),
                    Unary::IntToFloat => (Ty::Int, Ty::Float),
                    Unary::FloatToInt => (Ty::Float, Ty::Int),
                    Unary::Not => (truth_of(first), first),
                    _ => (first, first),
                };
                self.expect(&[*value], &[from])?;
                vec![to]
            }
            Op::Binary(_, left, right) => self.expect(&[*right], &[ty(left)]).map(|()| vec![ty(left)])?,
            Op::Compare(_, left, right) => self.expect(&[*right], &[ty(left)]).map(|()| vec![truth_of(ty(left))])?,
            Op::Select(condition, then, otherwise) => {
                self.expect(&[*condition, *otherwise], &[truth_of(ty(then)), ty(then)])?;
                vec![ty(then)]
            }
            Op::Checked { op, left, right, on_failure } => {
                require(matches!(op, Binary::Add | Binary::Subtract | Binary::Multiply), "it has no checked form")?;
                self.expect(&[*left, *right], &[Ty::Int; 2])?;
                self.block(&[], on_failure, &[])?;
                vec![Ty::Int]
            }
            Op::Check { condition, on_failure } => {
                self.expect(&[*condition], &[Ty::Bool])?;
                self.block(&[], on_failure, &[])?;
                Vec::new()
            }
            Op::Fail | Op::CallExternal(..) => declared,
            Op::Try { body, on_failure } => {
                self.block(&[], body, &declared)?;
                self.block(&[], on_failure, &[])?;
                declared
            }
            Op::If { condition, then, otherwise } => {
                self.expect(&[*condition], &[Ty::Bool])?;
                self.block(&[], then, &declared)?;
                self.block(&[], otherwise, &declared)?;
                declared
            }
            Op::For(each) => {
                self.expect(&[each.index, each.start, each.end], &[Ty::Int; 3])?;
                self.expect(&each.state, &declared)?;
                self.block(&[&[each.index], &each.state[..]].concat(), &each.body, &declared)?;
                self.types(&each.initial)
            }
            Op::While { state, initial, body } => {
                self.expect(state, &declared)?;
                self.block(state, body, &[&[Ty::Bool], &declared[..]].concat())?;
                self.types(initial)
            }
            Op::Load(address, cell) | Op::Fetch { address, cell, .. } => {
                self.address(*address).map(|()| vec![cell.ty()])?
            }
            Op::LoadAcquire(address) => self.address(*address).map(|()| vec![Ty::Int])?,
            Op::Store(address, cell, value) => {
                self.address(*address)?;
                self.expect(&[*value], &[cell.ty()])?;
                Vec::new()
            }
            Op::AddressOf(id) => {
                require(self.callee(*id)?.entry, "only an entry has an address")?;
                vec![Ty::Int]
            }
            Op::Call(id, args) => {
                let callee = self.callee(*id)?;
                self.expect(args, &callee.params.iter().map(|&param| callee.type_of(param)).collect::<Vec<_>>())?;
                callee.results.clone()
            }
            Op::Launch(id, arguments) => {
                require(self.callee(*id)?.vector_bits().is_some(), "only a kernel is launched")?;
                self.expect(&[*arguments], &[Ty::Int])?;
                vec![Ty::Bool]
            }
            Op::Vector(VectorOp::Any(_)) => vec![Ty::Bool],
            Op::Vector(_) => require(first.lane().is_some(), "it gives a vector").map(|()| vec![first])?,
            Op::Broadcast(address) => self.address(*address).map(|()| vec![first])?,
            Op::LoadVector(access) => self.access(*access, first).map(|()| vec![first])?,
            Op::StoreVector(access, value) => self.access(*access, ty(value)).map(|()| Vec::new())?,
        };
        self.expect(results, &types)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `v1 = op`, where `v0` is an int parameter.
    fn verdict(op: Op, ty: Ty) -> Result<(), String> {
        let body = Block { insts: vec![Inst { results: vec![Value(1)], op }], results: Vec::new() };
        let (name, types, params) = ("f".into(), vec![Ty::Int, ty], vec![Value(0)]);
        verify(&Module { functions: vec![Function { name, types, params, body, ..Function::default() }] })
    }

    #[test]
    fn it_names_the_mistake() {
        let sum = |right| Op::Binary(Binary::Add, Value(0), Value(right));
        assert_eq!(verdict(sum(0), Ty::Int), Ok(()));
        assert_eq!(verdict(sum(1), Ty::Int), Err("in `f`: v1 is not in scope".into()));
        assert_eq!(verdict(sum(0), Ty::Float), Err("in `f`: (v1) should be (int), not (float)".into()));
        assert_eq!(verdict(Op::Call(FunctionId(1), Vec::new()), Ty::Int), Err("in `f`: there is no f1".into()));
    }
}
