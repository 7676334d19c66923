//! The text form of the loop IR, as `--emit loops` prints it.

use std::fmt::{self, Display, Formatter};

use crate::ir::*;

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (number, function) in self.functions.iter().enumerate() {
            let kind = if function.entry { "entry" } else { "function" };
            let mut printer = Printer { f, function, depth: 0 };
            let params = printer.typed(&function.params);
            write!(printer.f, "{kind} {} {}({params}) ", FunctionId(number as u32), function.name)?;
            printer.block(&function.body)?;
            writeln!(f, "\n")?;
        }
        Ok(())
    }
}

struct Printer<'a, 'f> {
    f: &'a mut Formatter<'f>,
    function: &'a Function,
    depth: usize,
}

impl Printer<'_, '_> {
    fn typed(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| format!("{value}: {}", self.function.type_of(value))))
    }

    fn new_line(&mut self) -> fmt::Result {
        write!(self.f, "\n{:1$}", "", 2 * self.depth)
    }

    fn block(&mut self, block: &Block) -> fmt::Result {
        write!(self.f, "{{")?;
        self.depth += 1;
        for inst in &block.insts {
            self.new_line()?;
            if !inst.results.is_empty() {
                write!(self.f, "{} = ", self.typed(&inst.results))?;
            }
            self.op(&inst.op)?;
        }
        if !block.results.is_empty() {
            self.new_line()?;
            write!(self.f, "give {}", list(&block.results))?;
        }
        self.depth -= 1;
        self.new_line()?;
        write!(self.f, "}}")
    }

    /// Prints a block after its keyword, unless it is empty.
    fn clause(&mut self, keyword: &str, block: &Block) -> fmt::Result {
        if block.insts.is_empty() && block.results.is_empty() {
            return Ok(());
        }
        write!(self.f, " {keyword} ")?;
        self.block(block)
    }

    fn state(&mut self, state: &[Value], initial: &[Value]) -> fmt::Result {
        if state.is_empty() {
            return Ok(());
        }
        write!(
            self.f,
            " with {}",
            list(state.iter().zip(initial).map(|(state, initial)| format!("{state} = {initial}")))
        )
    }

    fn op(&mut self, op: &Op) -> fmt::Result {
        let f = &mut *self.f;
        match op {
            Op::Bool(value) => write!(f, "{value}"),
            Op::Int(value) => write!(f, "{value}"),
            Op::Float(value) => write!(f, "{value:?}"),
            Op::Unary(Unary::Elementary(function), value) => write!(f, "{} {value}", word(function)),
            Op::Unary(op, value) => write!(f, "{} {value}", word(op)),
            Op::Binary(op, left, right) => write!(f, "{} {left}, {right}", word(op)),
            Op::Compare(op, left, right) => write!(f, "{} {left}, {right}", word(op)),
            Op::Select(condition, then, otherwise) => write!(f, "select {condition}, {then}, {otherwise}"),
            Op::Checked { op, left, right, on_failure } => {
                write!(f, "checked {} {left}, {right}", word(op))?;
                self.clause("on failure", on_failure)
            }
            Op::Check { condition, on_failure } => {
                write!(f, "check {condition}")?;
                self.clause("on failure", on_failure)
            }
            Op::Fail => write!(f, "fail"),
            Op::Try { body, on_failure } => {
                write!(f, "try ")?;
                self.block(body)?;
                self.clause("on failure", on_failure)
            }
            Op::If { condition, then, otherwise } => {
                write!(f, "if {condition}")?;
                self.clause("then", then)?;
                self.clause("else", otherwise)
            }
            Op::For(each) => {
                let keyword = if each.order == Order::Independent { "forall" } else { "for" };
                write!(f, "{keyword} {} <= {} < {}", each.start, each.index, each.end)?;
                self.state(&each.state, &each.initial)?;
                self.clause("do", &each.body)
            }
            Op::While { state, initial, body } => {
                write!(f, "repeat")?;
                self.state(state, initial)?;
                self.clause("do", body)
            }
            Op::Load(address, cell) => write!(f, "load {cell} {address}"),
            Op::Fetch { address, cell, length } => write!(f, "load {cell} {address} of {length}"),
            Op::LoadAcquire(address) => write!(f, "load_acquire {address}"),
            Op::Store(address, cell, value) => write!(f, "store {cell} {address}, {value}"),
            Op::Local(bytes) => write!(f, "local {bytes}"),
            Op::AddressOf(function) => write!(f, "address_of {function}"),
            Op::Call(function, args) => write!(f, "call {function}({})", list(args)),
            Op::CallExternal(external, args) => write!(f, "call {}({})", external.name, list(args)),
            Op::StackPointer => write!(f, "stack_pointer"),
            Op::Launch(kernel, arguments) => write!(f, "launch {kernel}({arguments})"),
            Op::Vector(op) => write!(f, "{op}"),
            Op::Broadcast(address) => write!(f, "broadcast {address}"),
            Op::LoadVector(access) => write!(f, "load {access}"),
            Op::StoreVector(access, value) => write!(f, "store {access}, {value}"),
        }
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The name of a variant, in snake case.
pub(crate) fn word(variant: impl fmt::Debug) -> String {
    let mut word = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for FunctionId {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "f{}", self.0)
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Cell::Short { limit } => write!(f, "short{limit}"),
            Cell::Narrow { bits } => write!(f, "narrow{bits}"),
            cell => write!(f, "{}", word(cell)),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "[{}", self.base)?;
        if let Some(index) = self.index {
            write!(f, " + {index}*{}", self.scale)?;
        }
        if self.offset != 0 {
            write!(f, " {} {}", if self.offset < 0 { '-' } else { '+' }, self.offset.unsigned_abs())?;
        }
        write!(f, "]")
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Ty::Vector(lane, count) => write!(f, "{}x{count}", word(lane)),
            ty => write!(f, "{}", word(ty)),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.cell, self.address)?;
        self.mask.map_or(Ok(()), |mask| write!(f, " where {mask}"))
    }
}

impl Display for VectorOp {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            VectorOp::Constant(bits) => write!(f, "{bits:#x}"),
            VectorOp::Ramp => write!(f, "ramp"),
            VectorOp::Splat(value) => write!(f, "splat {value}"),
            VectorOp::Widen(value, half) => write!(f, "widen {value}, {half}"),
            VectorOp::Narrow(low, high) => write!(f, "narrow {low}, {high}"),
            VectorOp::Exchange(value, distance) => write!(f, "exchange {value}, {distance}"),
            VectorOp::Permute(value, indices) => write!(f, "permute {value}, {indices}"),
            VectorOp::Pick(low, high, indices) => write!(f, "pick {low}, {high}, {indices}"),
            VectorOp::Extreme(op, left, right) => write!(f, "ordered_{} {left}, {right}", word(op)),
            VectorOp::Unordered(left, right) => write!(f, "unordered {left}, {right}"),
            VectorOp::Shift(op, value, count) => write!(f, "{} {value}, {count}", word(op)),
            VectorOp::ShortMultiply(left, right) => write!(f, "short_multiply {left}, {right}"),
            VectorOp::ToFloat(value) => write!(f, "to_float {value}"),
            VectorOp::Reinterpret(value) => write!(f, "reinterpret {value}"),
            VectorOp::Any(value) => write!(f, "any {value}"),
        }
    }
}
