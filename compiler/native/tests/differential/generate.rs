//! Random independent loops.

use crystal_loops::*;

/// The cells of the arrays that a loop reads. Each has [`LENGTH`] of them.
pub const INPUTS: [Cell; 6] = [
    Cell::Float,
    Cell::Int,
    Cell::Narrow { bits: 20 },
    Cell::Narrow { bits: 7 },
    Cell::Bool,
    Cell::Short { limit: 9000 },
];
pub const LENGTH: i64 = 512;

/// Loops run over indices from 2 to at most this.
pub const MOST_TRIPS: i64 = 200;

/// The least int that is too large for a cell, if it has less than 64 bits.
pub fn limit(cell: Cell) -> Option<i64> {
    match cell {
        Cell::Short { limit } => Some(limit.into()),
        Cell::Narrow { bits } => Some(1 << bits),
        _ => None,
    }
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> i64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) as i64
    }

    pub fn below(&mut self, count: i64) -> i64 {
        self.bits().rem_euclid(count)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as i64) as usize]
    }
}

/// An entry that takes the address of a table of words: the loop's end, the address of each input, and then of each
/// output.
pub struct Program {
    pub function: Function,
    pub outputs: Vec<Cell>,
}

struct Generator {
    random: Random,
    types: Vec<Ty>,
    blocks: Vec<Vec<Inst>>,
    visible: Vec<Value>,
    /// Those that this loop may use. The narrowest decides much about its kernel.
    cells: &'static [Cell],
    table: Value,
    arrays: Vec<Value>,
    outputs: Vec<Cell>,
    index: Value,
}

pub fn generate(seed: u64) -> Program {
    let mut generator = Generator {
        random: Random(seed),
        types: vec![Ty::Int],
        blocks: Vec::new(),
        visible: Vec::new(),
        cells: &INPUTS[..[2, 5, 5, 6][seed as usize % 4]],
        table: Value(0),
        arrays: Vec::new(),
        outputs: Vec::new(),
        index: Value(0),
    };
    let body = generator.block(Generator::main);
    let Generator { types, table, outputs, .. } = generator;
    let function = Function { name: "random".into(), types, params: vec![table], entry: true, results: vec![], body };
    Program { function, outputs }
}

impl Generator {
    fn fresh(&mut self, ty: Ty) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    fn emit(&mut self, op: Op, types: &[Ty]) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|&ty| self.fresh(ty)).collect();
        self.blocks.last_mut().unwrap().push(Inst { results: results.clone(), op });
        results
    }

    fn one(&mut self, op: Op, ty: Ty) -> Value {
        self.emit(op, &[ty])[0]
    }

    fn ty(&self, value: Value) -> Ty {
        self.types[value.0 as usize]
    }

    fn int(&mut self, value: i64) -> Value {
        self.one(Op::Int(value), Ty::Int)
    }

    fn with(&mut self, op: Binary, left: Value, right: i64) -> Value {
        let right = self.int(right);
        self.one(Op::Binary(op, left, right), Ty::Int)
    }

    fn inside(&mut self, value: Value, low: i64, high: i64) -> Value {
        let (low, high) = (self.int(low), self.int(high));
        let above = self.one(Op::Compare(Comparison::LessEqual, low, value), Ty::Bool);
        let below = self.one(Op::Compare(Comparison::Less, value, high), Ty::Bool);
        self.one(Op::Binary(Binary::And, above, below), Ty::Bool)
    }

    fn check(&mut self, condition: Value) {
        self.emit(Op::Check { condition, on_failure: Block::default() }, &[]);
    }

    fn block(&mut self, write: impl FnOnce(&mut Self) -> Vec<Value>) -> Block {
        let visible = self.visible.len();
        self.blocks.push(Vec::new());
        let results = write(self);
        self.visible.truncate(visible);
        Block { insts: self.blocks.pop().unwrap(), results }
    }

    /// Loads a word of the table, before everything else.
    fn word(&mut self, number: usize) -> Value {
        let (result, op) = (self.fresh(Ty::Int), Op::Load(Address::at(self.table, 8 * number as i32), Cell::Int));
        self.blocks[0].push(Inst { results: vec![result], op });
        result
    }

    fn output(&mut self, cell: Cell) -> Value {
        self.outputs.push(cell);
        self.word(INPUTS.len() + self.outputs.len())
    }

    /// A value in scope, most likely a recent one.
    fn any(&mut self, ty: Ty) -> Value {
        let choices: Vec<_> = self.visible.iter().copied().filter(|&value| self.ty(value) == ty).collect();
        let recent = self.random.pick(&[1, 2, 4, 1000]).min(choices.len());
        self.random.pick(&choices[choices.len() - recent..])
    }

    fn any_type(&mut self) -> Ty {
        self.random.pick(&[Ty::Int, Ty::Int, Ty::Float, Ty::Bool])
    }

    fn main(&mut self) -> Vec<Value> {
        let (start, end) = (self.int(2), self.word(0));
        self.arrays = (1..=INPUTS.len()).map(|number| self.word(number)).collect();
        for (array, cell) in self.arrays.clone().into_iter().zip(INPUTS) {
            let value = self.one(Op::Load(Address::at(array, 0), cell), cell.ty());
            self.visible.push(value);
        }
        let reduce = |this: &mut Self| {
            use Binary::*;
            let ty = this.any_type();
            let ops: &[_] = match ty {
                Ty::Int => &[Add, Add, Multiply, Min, Max, And, Xor],
                Ty::Bool => &[And, Or, Xor, Min],
                _ => &[Min, Max],
            };
            (this.random.pick(ops), this.fresh(ty), this.any(ty))
        };
        let reductions: Vec<_> = (0..self.random.below(3)).map(|_| reduce(self)).collect();
        self.index = self.fresh(Ty::Int);
        let body = self.block(|this| {
            this.visible.push(this.index);
            let count = this.random.pick(&[3, 8, 20, 50]);
            this.steps(count, 2);
            (0..2).for_each(|_| this.store());
            reductions.iter().map(|&(op, state, _)| this.contribute(op, state)).collect()
        });
        let (state, initial): (Vec<_>, _) = reductions.iter().map(|&(_, state, initial)| (state, initial)).unzip();
        let types: Vec<_> = state.iter().map(|&state| self.ty(state)).collect();
        let each = For { index: self.index, start, end, state, initial, body, order: Order::Independent };
        for total in self.emit(Op::For(Box::new(each)), &types) {
            let cell = INPUTS.into_iter().find(|cell| cell.ty() == self.ty(total)).unwrap();
            let array = self.output(cell);
            self.emit(Op::Store(Address::at(array, 0), cell, total), &[]);
        }
        Vec::new()
    }

    fn contribute(&mut self, op: Binary, state: Value) -> Value {
        let ty = self.ty(state);
        let value = self.any(ty);
        let next = if op == Binary::Add && self.random.below(2) == 0 {
            // Whether a sum overflows on the way depends on the order, so this one cannot.
            let count = self.random.pick(&[20, 40]);
            let right = self.with(Binary::ShiftRightArithmetic, value, count);
            self.one(Op::Checked { op, left: state, right, on_failure: Block::default() }, ty)
        } else {
            self.one(Op::Binary(op, state, value), ty)
        };
        let condition = self.any(Ty::Bool);
        if self.random.below(3) == 0 { self.one(Op::Select(condition, next, state), ty) } else { next }
    }

    fn steps(&mut self, count: i64, depth: u32) {
        for _ in 0..count {
            let value = match self.random.below(20) {
                0..5 => self.load(),
                5 if depth > 0 => self.branch(depth - 1),
                6 if depth > 0 && self.random.below(2) == 0 => self.inner_loop(depth - 1),
                _ => self.arithmetic(),
            };
            self.visible.push(value);
        }
    }

    /// An index that no two trips share.
    fn own_index(&mut self) -> Value {
        let stride = self.random.pick(&[1, 1, 1, 1, 1, 1, 1, 1, -1, -1, 2]);
        let scaled = self.with(Binary::Multiply, self.index, stride);
        self.with(Binary::Add, scaled, if stride < 0 { LENGTH + 1 } else { -2 })
    }

    fn load(&mut self) -> Value {
        let which = self.random.below(self.cells.len() as i64) as usize;
        let (array, cell) = (self.arrays[which], INPUTS[which]);
        let load = |this: &mut Self, index| this.one(Op::Load(Address::item(array, index, cell), cell), cell.ty());
        let (int, shift) = (self.any(Ty::Int), self.random.pick(&[-40, LENGTH - 60]));
        let index = match self.random.below(if cell.bytes() == 2 { 100 } else { 12 }) {
            0 => self.with(Binary::And, int, LENGTH - 1),
            1 => {
                let distance = self.with(Binary::And, self.visible[2], 127);
                self.one(Op::Binary(Binary::Xor, self.index, distance), Ty::Int)
            }
            form @ 2..5 => {
                let index = if form == 2 { int } else { self.with(Binary::Add, self.index, shift) };
                let (condition, other) = (self.inside(index, 0, LENGTH), self.any(cell.ty()));
                let (then, otherwise) = (self.block(|this| vec![load(this, index)]), self.block(|_| vec![other]));
                return self.one(Op::If { condition, then, otherwise }, cell.ty());
            }
            6 => {
                let extra = self.with(Binary::And, self.visible[3], 15);
                let (length, index) = (self.with(Binary::Add, extra, 11), self.with(Binary::And, int, 7));
                let (index, skipped) =
                    (self.with(Binary::Add, index, 3), self.with(Binary::Multiply, length, -i64::from(cell.bytes())));
                let end = self.with(Binary::Add, array, LENGTH * i64::from(cell.bytes()));
                let base = self.one(Op::Binary(Binary::Add, end, skipped), Ty::Int);
                return self.one(Op::Fetch { address: Address::item(base, index, cell), cell, length }, cell.ty());
            }
            5 => {
                let index = self.with(Binary::Add, self.index, LENGTH - MOST_TRIPS + 20);
                let inside = self.inside(index, 0, LENGTH);
                self.check(inside);
                index
            }
            _ => self.own_index(),
        };
        load(self, index)
    }

    fn store(&mut self) {
        let cell = self.random.pick(self.cells);
        let (array, index, mut value) = (self.output(cell), self.own_index(), self.any(cell.ty()));
        if let Some(limit) = limit(cell) {
            if self.random.below(4) > 0 {
                value = self.with(Binary::And, value, 127);
            }
            let fits = self.inside(value, -limit, limit);
            self.check(fits);
        }
        self.emit(Op::Store(Address::item(array, index, cell), cell, value), &[]);
    }

    fn branch(&mut self, depth: u32) -> Value {
        let (mut condition, ty) = (self.any(Ty::Bool), self.any_type());
        if self.random.below(3) == 0 {
            let [own, other] = [self.index, self.visible[3]].map(|int| self.with(Binary::And, int, 1));
            let op = self.random.pick(&[Comparison::Equal, Comparison::NotEqual]);
            condition = self.one(Op::Compare(op, own, other), Ty::Bool);
        }
        let [then, otherwise] = [(); 2].map(|()| {
            self.block(|this| {
                let count = this.random.pick(&[0, 1, 2, 4, 12]);
                this.steps(count, depth);
                if this.random.below(4) == 0 {
                    this.store();
                }
                vec![this.any(ty)]
            })
        });
        self.one(Op::If { condition, then, otherwise }, ty)
    }

    fn inner_loop(&mut self, depth: u32) -> Value {
        let (ty, index, start) = (self.any_type(), self.fresh(Ty::Int), self.int(0));
        let (state, initial, varying) = (self.fresh(ty), self.any(ty), self.any(Ty::Int));
        let bound = self.random.pick(&[varying, self.visible[3], self.visible[2]]);
        let (end, op) = (self.with(Binary::And, bound, 7), self.random.pick(&[Binary::Max, Binary::Min, Binary::Add]));
        let (op, counted) = (if ty == Ty::Bool { Binary::Xor } else { op }, self.random.below(3) > 0);
        let body = self.block(|this| {
            this.visible.extend([state, index]);
            this.steps(4, depth.min(this.outputs.len() as u32 % 2));
            let value = this.any(ty);
            let next = this.one(Op::Binary(op, state, value), ty);
            let index = this.with(Binary::Add, index, 1);
            let more = this.one(Op::Compare(Comparison::Less, index, end), Ty::Bool);
            if counted { vec![next] } else { vec![more, next, index] }
        });
        if !counted {
            return self
                .emit(Op::While { state: vec![state, index], initial: vec![initial, start], body }, &[ty, Ty::Int])[0];
        }
        let (state, initial, order) = (vec![state], vec![initial], Order::Sequential);
        self.one(Op::For(Box::new(For { index, start, end, state, initial, body, order })), ty)
    }

    fn arithmetic(&mut self) -> Value {
        use Binary::*;
        use Comparison::*;
        let ty = self.any_type();
        let (left, right, condition) = (self.any(ty), self.any(ty), self.any(Ty::Bool));
        let op = match (ty, self.random.below(12)) {
            (_, 0) => Op::Select(condition, left, right),
            (_, 1 | 2) => {
                let op = self.random.pick(&[Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual]);
                return self.one(Op::Compare(op, left, right), Ty::Bool);
            }
            (Ty::Bool, 3..6) => return self.one(Op::Unary(Unary::BoolToInt, left), Ty::Int),
            (Ty::Bool, 6) => Op::Unary(Unary::Not, left),
            (Ty::Bool, _) => Op::Binary(self.random.pick(&[And, Or, Xor, Min, Max]), left, right),
            (Ty::Float, 3..6) => {
                use Unary::*;
                Op::Unary(self.random.pick(&[Negate, Abs, Sqrt, Floor, Ceil, Nearest]), left)
            }
            (Ty::Float, 7) => {
                use crystal_loops::Elementary::*;
                Op::Unary(Unary::Elementary(self.random.pick(&[Exp, Ln, Sin, Cos, Tanh, Erf])), left)
            }
            (Ty::Float, 6) => {
                let (size, limit) = (self.one(Op::Unary(Unary::Abs, left), ty), self.one(Op::Float(1e15), ty));
                let (fits, whole) =
                    (self.one(Op::Compare(Less, size, limit), Ty::Bool), self.one(Op::Unary(Unary::Floor, left), ty));
                let whole = self.one(Op::Select(fits, whole, limit), ty);
                return self.one(Op::Unary(Unary::FloatToInt, whole), Ty::Int);
            }
            (Ty::Float, _) => Op::Binary(self.random.pick(&[Add, Subtract, Multiply, Divide, Min, Max]), left, right),
            (_, 3) => return self.one(Op::Unary(Unary::IntToFloat, left), Ty::Float),
            (_, 4) => {
                Op::Unary(self.random.pick(&[Unary::Negate, Unary::Abs, Unary::Popcount, Unary::TrailingZeros]), left)
            }
            (_, 8) => {
                let most = self.random.pick(&[7, 63]);
                Op::Binary(
                    self.random.pick(&[ShiftLeft, ShiftRightLogical, ShiftRightArithmetic]),
                    left,
                    self.with(And, right, most),
                )
            }
            (_, 9) => Op::Binary(self.random.pick(&[FloorDiv, FloorMod]), left, self.with(Or, right, 1)),
            (_, 5) => Op::Checked {
                op: self.random.pick(&[Add, Add, Subtract, Multiply]),
                left,
                right,
                on_failure: Block::default(),
            },
            (_, 6 | 7) => {
                let op = self.random.pick(&[
                    ShiftLeft,
                    ShiftRightLogical,
                    ShiftRightArithmetic,
                    FloorDiv,
                    FloorMod,
                    Add,
                    Multiply,
                    Min,
                ]);
                let constant = self.random.pick(&[1, 2, 3, 7, 31, 33, 63]);
                return self.with(op, left, constant);
            }
            _ => Op::Binary(self.random.pick(&[Add, Subtract, Multiply, Min, Max, And, Or, Xor]), left, right),
        };
        self.one(op, ty)
    }
}
