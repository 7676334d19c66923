//! A function of the loop IR, to Cranelift IR.
//!
//! Every function returns a byte that is 1 if it failed, and then its results. Handlers are cold blocks, each of which
//! ends in a jump to the one that encloses it.

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{self as clif, AbiParam, BlockArg, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use crystal_loops::*;
use rustc_hash::FxHashMap;

use crate::arithmetic;
use crate::lanes::lane_type;

pub(crate) fn translate(
    module: &Module,
    number: usize,
    isa: &dyn TargetIsa,
    output: &mut clif::Function,
    context: &mut FunctionBuilderContext,
) {
    let function = &module.functions[number];
    output.name = clif::UserFuncName::user(0, number as u32);
    output.signature = signature(function, isa);
    let mut builder = FunctionBuilder::new(output, context);
    let (entry, handler) = (builder.create_block(), builder.create_block());
    builder.set_cold_block(handler);
    let values = vec![clif::Value::new(0); function.types.len()];
    let mut translator = Translator { module, function, isa, builder, values, handler, callees: FxHashMap::default() };

    translator.add_params(entry, &function.params);
    translator.enter(entry, &function.params);
    let results = translator.block(&function.body);
    translator.leave(false, results);

    translator.builder.switch_to_block(handler);
    let unread = function.results.iter().map(|&ty| translator.zero(ty)).collect();
    translator.leave(true, unread);

    translator.builder.seal_all_blocks();
    translator.builder.finalize(isa.frontend_config());
}

fn machine_type(ty: Ty) -> clif::Type {
    match ty {
        Ty::Bool => I8,
        Ty::Int => I64,
        Ty::Float => F64,
        Ty::Vector(lane, count) => lane_type(lane).by(count.into()).expect("a vector has a few lanes"),
    }
}

fn abi_param(ty: Ty) -> AbiParam {
    let param = AbiParam::new(machine_type(ty));
    if ty == Ty::Bool { param.uext() } else { param }
}

fn signature(function: &Function, isa: &dyn TargetIsa) -> Signature {
    Signature {
        params: function.params.iter().map(|&param| abi_param(function.type_of(param))).collect(),
        returns: [Ty::Bool].iter().chain(&function.results).map(|&ty| abi_param(ty)).collect(),
        // The tail convention has the most registers for results.
        call_conv: if function.entry { isa.default_call_conv() } else { CallConv::Tail },
    }
}

pub(crate) fn block_args(values: &[clif::Value]) -> Vec<BlockArg> {
    values.iter().map(|&value| value.into()).collect()
}

/// No access traps, and none need be aligned.
pub(crate) const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

pub(crate) struct Translator<'a> {
    module: &'a Module,
    function: &'a Function,
    isa: &'a dyn TargetIsa,
    pub(crate) builder: FunctionBuilder<'a>,
    values: Vec<clif::Value>,
    /// Where a failure goes.
    handler: clif::Block,
    callees: FxHashMap<FunctionId, clif::FuncRef>,
}

impl Translator<'_> {
    pub(crate) fn get(&self, value: Value) -> clif::Value {
        self.values[value.0 as usize]
    }

    fn get_all(&self, values: &[Value]) -> Vec<clif::Value> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn set_all(&mut self, values: &[Value], to: &[clif::Value]) {
        for (value, &to) in values.iter().zip(to) {
            self.values[value.0 as usize] = to;
        }
    }

    fn zero(&mut self, ty: Ty) -> clif::Value {
        if ty == Ty::Float { self.builder.ins().f64const(0.0) } else { self.builder.ins().iconst(machine_type(ty), 0) }
    }

    fn leave(&mut self, failed: bool, mut results: Vec<clif::Value>) {
        results.insert(0, self.builder.ins().iconst(I8, i64::from(failed)));
        self.builder.ins().return_(&results);
    }

    /// A new block, which is cold if the current one is.
    fn new_block(&mut self, params: &[Value]) -> clif::Block {
        let block = self.builder.create_block();
        if self.builder.current_block().is_some_and(|current| self.builder.func.layout.is_cold(current)) {
            self.builder.set_cold_block(block);
        }
        self.add_params(block, params);
        block
    }

    fn add_params(&mut self, block: clif::Block, params: &[Value]) {
        for &param in params {
            self.builder.append_block_param(block, machine_type(self.function.type_of(param)));
        }
    }

    /// Goes on in a block, whose parameters these values now name.
    fn enter(&mut self, block: clif::Block, params: &[Value]) {
        self.builder.switch_to_block(block);
        for (value, &param) in params.iter().zip(self.builder.block_params(block)) {
            self.values[value.0 as usize] = param;
        }
    }

    fn block(&mut self, block: &Block) -> Vec<clif::Value> {
        for inst in &block.insts {
            self.inst(inst);
        }
        self.get_all(&block.results)
    }

    fn inst(&mut self, inst: &Inst) {
        let (function, results) = (self.function, &inst.results[..]);
        let result_type = || machine_type(function.type_of(results[0]));
        let value = match inst.op {
            Op::Bool(value) => self.builder.ins().iconst(I8, i64::from(value)),
            Op::Int(value) => self.builder.ins().iconst(I64, value),
            Op::Float(value) => self.builder.ins().f64const(value),
            Op::Unary(op, value) => {
                let value = self.get(value);
                arithmetic::unary(&mut self.builder, op, value, self.isa.default_call_conv())
            }
            Op::Binary(op, left, right) => {
                let (left, right) = (self.get(left), self.get(right));
                arithmetic::binary(&mut self.builder, op, left, right)
            }
            Op::Compare(op, left, right) => {
                let (left, right) = (self.get(left), self.get(right));
                arithmetic::compare(&mut self.builder, op, left, right)
            }
            Op::Select(condition, then, otherwise) => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|value| self.get(value));
                if result_type().is_vector() {
                    self.blend(condition, then, otherwise)
                } else {
                    self.builder.ins().select(condition, then, otherwise)
                }
            }
            Op::Checked { op, left, right, ref on_failure } => {
                let (left, right) = (self.get(left), self.get(right));
                let (value, overflowed) = arithmetic::overflowing(&mut self.builder, op, left, right);
                self.fail_when(overflowed, true, on_failure);
                value
            }
            Op::Check { condition, ref on_failure } => return self.fail_when(self.get(condition), false, on_failure),
            Op::Fail => return self.fail(results),
            Op::Try { ref body, ref on_failure } => return self.attempt(results, body, on_failure),
            Op::If { condition, ref then, ref otherwise } => return self.branch(results, condition, [then, otherwise]),
            Op::For(ref each) => return self.count(results, each),
            Op::While { ref state, ref initial, ref body } => return self.repeat(results, state, initial, body),
            Op::Load(address, cell) | Op::Fetch { address, cell, .. } => self.load(address, cell),
            Op::LoadAcquire(address) => {
                let base = self.indexed(address);
                let address = self.builder.ins().iadd_imm_s(base, i64::from(address.offset));
                self.builder.ins().atomic_load(I64, MemFlagsData::trusted(), address)
            }
            Op::Store(address, cell, value) => return self.store(address, cell, value),
            Op::Local(bytes) => self.local(bytes),
            Op::AddressOf(function) => {
                let callee = self.callee(function);
                self.builder.ins().func_addr(I64, callee)
            }
            Op::Call(function, ref args) => return self.call(results, function, args),
            Op::CallExternal(external, ref args) => return self.call_external(results, external, args),
            Op::StackPointer => self.builder.ins().get_stack_pointer(I64),
            Op::Launch(kernel, arguments) => {
                let (callee, arguments) = (self.callee(kernel), self.get(arguments));
                let call = self.builder.ins().call(callee, &[arguments]);
                self.builder.inst_results(call)[0]
            }
            Op::Vector(op) => self.vector(op, result_type()),
            Op::Broadcast(address) => self.broadcast(address, result_type()),
            Op::LoadVector(access) => self.load_vector(access, result_type()),
            Op::StoreVector(access, value) => return self.store_vector(access, value),
        };
        self.set_all(results, &[value]);
    }

    /// The block that runs `on_failure` and goes on to the current handler, once [`Self::fill_handler`] has filled it.
    fn new_handler(&mut self, on_failure: &Block) -> clif::Block {
        if on_failure.insts.is_empty() {
            return self.handler;
        }
        let handler = self.builder.create_block();
        self.builder.set_cold_block(handler);
        handler
    }

    fn fill_handler(&mut self, handler: clif::Block, on_failure: &Block) {
        if handler != self.handler {
            self.builder.switch_to_block(handler);
            self.block(on_failure);
            self.builder.ins().jump(self.handler, &[]);
        }
    }

    fn fail_when(&mut self, condition: clif::Value, is: bool, on_failure: &Block) {
        let (handler, next) = (self.new_handler(on_failure), self.new_block(&[]));
        let (then, otherwise) = if is { (handler, next) } else { (next, handler) };
        self.builder.ins().brif(condition, then, &[], otherwise, &[]);
        self.fill_handler(handler, on_failure);
        self.builder.switch_to_block(next);
    }

    fn fail(&mut self, results: &[Value]) {
        self.builder.ins().jump(self.handler, &[]);
        let unreachable = self.new_block(&[]);
        self.builder.switch_to_block(unreachable);
        for &result in results {
            let unread = self.zero(self.function.type_of(result));
            self.set_all(&[result], &[unread]);
        }
    }

    fn attempt(&mut self, results: &[Value], body: &Block, on_failure: &Block) {
        let (outer, handler) = (self.handler, self.new_handler(on_failure));
        self.handler = handler;
        let values = self.block(body);
        self.handler = outer;
        self.set_all(results, &values);
        let next = self.new_block(&[]);
        self.builder.ins().jump(next, &[]);
        self.fill_handler(handler, on_failure);
        self.builder.switch_to_block(next);
    }

    fn branch(&mut self, results: &[Value], condition: Value, arms: [&Block; 2]) {
        let (starts, join) = ([self.new_block(&[]), self.new_block(&[])], self.new_block(results));
        let condition = self.get(condition);
        self.builder.ins().brif(condition, starts[0], &[], starts[1], &[]);
        for (start, arm) in starts.into_iter().zip(arms) {
            if matches!(arm.insts.last(), Some(Inst { op: Op::Fail, .. })) {
                self.builder.set_cold_block(start);
            }
            self.builder.switch_to_block(start);
            let values = self.block(arm);
            self.builder.ins().jump(join, &block_args(&values));
        }
        self.enter(join, results);
    }

    /// The test is at the bottom, so that a trip takes one branch.
    fn count(&mut self, results: &[Value], each: &For) {
        let params: Vec<_> = [each.index].into_iter().chain(each.state.iter().copied()).collect();
        let (head, exit) = (self.new_block(&params), self.new_block(results));
        let end = self.get(each.end);
        let go_on = |builder: &mut FunctionBuilder, index, mut state: Vec<clif::Value>| {
            let more = builder.ins().icmp(IntCC::SignedLessThan, index, end);
            state.insert(0, index);
            let args = block_args(&state);
            builder.ins().brif(more, head, &args, exit, &args[1..]);
        };
        let (start, initial) = (self.get(each.start), self.get_all(&each.initial));
        go_on(&mut self.builder, start, initial);
        self.enter(head, &params);
        let (index, state) = (self.get(each.index), self.block(&each.body));
        let next = self.builder.ins().iadd_imm_s(index, 1);
        go_on(&mut self.builder, next, state);
        self.enter(exit, results);
    }

    fn repeat(&mut self, results: &[Value], state: &[Value], initial: &[Value], body: &Block) {
        let (head, exit) = (self.new_block(state), self.new_block(&[]));
        let initial = block_args(&self.get_all(initial));
        self.builder.ins().jump(head, &initial);
        self.enter(head, state);
        let values = self.block(body);
        self.builder.ins().brif(values[0], head, &block_args(&values[1..]), exit, &[]);
        self.builder.switch_to_block(exit);
        self.set_all(results, &values[1..]);
    }

    pub(crate) fn local(&mut self, bytes: u32) -> clif::Value {
        let slot = clif::StackSlotData::new(clif::StackSlotKind::ExplicitSlot, bytes, 4);
        let slot = self.builder.create_sized_stack_slot(slot);
        self.builder.ins().stack_addr(I64, slot, 0)
    }

    /// An address without its offset.
    pub(crate) fn indexed(&mut self, address: Address) -> clif::Value {
        let base = self.get(address.base);
        let Some(index) = address.index.map(|index| self.get(index)) else { return base };
        let distance = match address.scale {
            1 => index,
            scale if scale.is_power_of_two() => self.builder.ins().ishl_imm_u(index, i64::from(scale.ilog2())),
            scale => self.builder.ins().imul_imm_u(index, i64::from(scale)),
        };
        self.builder.ins().iadd(base, distance)
    }

    fn load(&mut self, address: Address, cell: Cell) -> clif::Value {
        let base = self.indexed(address);
        let ins = self.builder.ins();
        match cell {
            Cell::Bool => ins.load(I8, MEMORY, base, address.offset),
            Cell::Short { .. } => ins.sload16(I64, MEMORY, base, address.offset),
            Cell::Narrow { .. } => ins.sload32(MEMORY, base, address.offset),
            Cell::Int => ins.load(I64, MEMORY, base, address.offset),
            Cell::Float => ins.load(F64, MEMORY, base, address.offset),
        }
    }

    fn store(&mut self, address: Address, cell: Cell, value: Value) {
        let (base, value) = (self.indexed(address), self.get(value));
        match cell {
            Cell::Short { .. } => self.builder.ins().istore16(MEMORY, value, base, address.offset),
            Cell::Narrow { .. } => self.builder.ins().istore32(MEMORY, value, base, address.offset),
            _ => self.builder.ins().store(MEMORY, value, base, address.offset),
        };
    }

    fn callee(&mut self, id: FunctionId) -> clif::FuncRef {
        *self.callees.entry(id).or_insert_with(|| {
            let signature = self.builder.import_signature(signature(&self.module.functions[id.0 as usize], self.isa));
            let name = self.builder.func.declare_imported_user_function(clif::UserExternalName::new(0, id.0));
            let name = clif::ExternalName::user(name);
            self.builder.import_function(clif::ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }

    fn call(&mut self, results: &[Value], function: FunctionId, args: &[Value]) {
        let (callee, args) = (self.callee(function), self.get_all(args));
        let call = self.builder.ins().call(callee, &args);
        let values = self.builder.inst_results(call).to_vec();
        self.fail_when(values[0], true, &Block::default());
        self.set_all(results, &values[1..]);
    }

    fn call_external(&mut self, results: &[Value], external: External, args: &[Value]) {
        let params = |values: &[Value]| values.iter().map(|&value| abi_param(self.function.type_of(value))).collect();
        let signature =
            Signature { params: params(args), returns: params(results), call_conv: self.isa.default_call_conv() };
        let (signature, args) = (self.builder.import_signature(signature), self.get_all(args));
        let address = self.builder.ins().iconst(I64, external.address as i64);
        let call = self.builder.ins().call_indirect(signature, address, &args);
        let values = self.builder.inst_results(call).to_vec();
        self.set_all(results, &values);
    }
}
