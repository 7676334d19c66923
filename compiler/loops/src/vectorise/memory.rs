//! Loads and stores. A kernel stores only what the scalar loop would, and loads nothing outside the arrays that it reads.

use super::kernel::Writer;
use super::shapes::{Lanes, Line, MASK, NARROW, Shape};
use crate::ir::*;
use crate::range::Range;

/// Where the cells of the lanes lie.
enum Layout {
    /// All at one address.
    Shared(Address),
    /// Side by side, from the address of the first lane upwards or downwards.
    Consecutive(Stream),
    /// In every other cell upwards, with no mask. Only loads have this.
    Alternate(Address),
    /// At `base + index * scale + offset`.
    Scattered { base: Value, index: Shape, scale: u32, offset: i32 },
}

#[derive(Clone, Copy)]
struct Stream {
    first: Address,
    reversed: bool,
    masked: bool,
}

/// In instructions for each lane.
const GATHER_COST: u64 = 3;
const LANE_BY_LANE_COST: u64 = 6;

impl Writer<'_> {
    fn layout(&mut self, address: Address, cell: Cell, loads: bool) -> Option<Layout> {
        let Address { scale, offset, .. } = address;
        let base = self.get(address.base);
        let index = address.index.map(|index| self.get(index)).unwrap_or_else(|| self.constant(Ty::Int, 0));
        if let Some((base, index)) = base.line().zip(index.line()) {
            let step = base.stride.wrapping_add(index.stride.wrapping_mul(scale.into()));
            let origin = self.code.address(Address { base: base.origin, index: Some(index.origin), scale, offset });
            if step == 0 {
                return Some(Layout::Shared(origin));
            }
            let distance = origin.index.map(|index| self.code.binary(Binary::Multiply, index, i64::from(origin.scale)));
            let base = distance.map_or(origin.base, |distance| self.code.binary(Binary::Add, origin.base, distance));
            if loads && self.mask.is_none() && cell.lane() != Lane::I16 && step == 2 * i64::from(cell.bytes()) {
                let index = Some(self.code.binary(Binary::Multiply, self.offset, 2));
                return Some(Layout::Alternate(Address { base, index, scale: cell.bytes(), offset: origin.offset }));
            }
            if step.unsigned_abs() == u64::from(cell.bytes()) {
                let index = Some(self.code.binary(Binary::Multiply, self.offset, step.signum()));
                let first = Address { base, index, scale: cell.bytes(), offset: origin.offset };
                let masked = self.mask.is_some() && !(loads && self.is_among_reached(first));
                // Narrower processors mask neither bytes nor shorts.
                if !masked || cell.bytes() >= 4 || self.plan.bits == 512 {
                    return Some(Layout::Consecutive(Stream { first, reversed: step < 0, masked }));
                }
            }
        }
        if cell.lane() == Lane::I16 {
            return None;
        }
        if let Some(base) = base.uniform().filter(|_| matches!(scale, 1 | 2 | 4 | 8)) {
            return Some(Layout::Scattered { base, index, scale, offset });
        }
        let scale = self.constant(Ty::Int, scale.into());
        let distance = self.binary(Binary::Multiply, Ty::Int, &index, &scale)?;
        let (base, index) = match base.uniform() {
            Some(base) => (base, distance),
            None => {
                let addresses = [&base, &distance].map(|shape| self.lanes(shape, Lane::I64));
                (self.code.int(0), self.lanewise(Binary::Add, &addresses[0], &addresses[1], Range::FULL).into())
            }
        };
        Some(Layout::Scattered { base, index, scale: 1, offset })
    }

    /// The mask of each vector of cells.
    fn masks(&mut self, lane: Lane) -> Vec<Option<Value>> {
        match self.mask.clone() {
            Some(mask) => self.resize(&mask, lane.mask()).parts.into_iter().map(Some).collect(),
            None => vec![None; self.part_count(lane)],
        }
    }

    fn reverse(&mut self, vector: Value, reversed: bool) -> Value {
        let ty = self.code.type_of(vector);
        match ty {
            Ty::Vector(_, count) if reversed => self.code.vector(VectorOp::Exchange(vector, count - 1), ty),
            _ => vector,
        }
    }

    fn consecutive(
        &mut self,
        Stream { first, reversed, masked }: Stream,
        cell: Cell,
        stores: bool,
    ) -> Option<Vec<Access>> {
        if self.mask.is_none() && !self.conditional && !self.nested {
            self.reached.push(first);
        }
        if !reversed && self.code.is_outermost(first.base) && self.stream.map(|stream| stream.2) < Some(stores) {
            self.stream = Some((first, cell, stores));
        }
        let (width, bytes) = (self.width(cell.lane()) as i32, cell.bytes() as i32);
        self.costs.vector += self.costs.weight * self.part_count(cell.lane()) as u64;
        let masks = if masked { self.masks(cell.lane()) } else { vec![None; self.part_count(cell.lane())] };
        let access = |(part, mask): (i32, Option<Value>)| {
            let lowest = if reversed { 1 - (part + 1) * width } else { part * width };
            let address = Address { offset: first.offset.checked_add(lowest * bytes)?, ..first };
            Some(Access { address, cell, mask: mask.map(|mask| self.reverse(mask, reversed)) })
        };
        (0..).zip(masks).map(access).collect()
    }

    /// Whether cells lie between others of their array that every lane has reached, and so need no mask.
    fn is_among_reached(&self, first: Address) -> bool {
        let mut others = self.reached.iter().filter(|other| Address { offset: first.offset, ..**other } == first);
        others.clone().any(|other| other.offset <= first.offset) && others.any(|other| other.offset >= first.offset)
    }

    /// `length` is that of the array, if it is known and uniform.
    pub fn load(&mut self, address: Address, cell: Cell, length: Option<Value>) -> Option<Shape> {
        let (lane, range) = (cell.lane(), Range::of_cell(cell));
        let (layout, ty) = (self.layout(address, cell, true)?, self.vector_type(lane));
        if self.alarms.guards_memory || self.mask.is_some() {
            self.settle();
        }
        let parts = match layout {
            Layout::Shared(address) if cell == Cell::Float => {
                let vector = self.code.emit(Op::Broadcast(address), &[ty])[0];
                return Some(self.repeated(vector, range).into());
            }
            Layout::Shared(address) => {
                let value = self.code.load(address, cell);
                return Some(self.uniform(value));
            }
            Layout::Alternate(first) => self.load_alternate(first, cell)?,
            Layout::Consecutive(stream @ Stream { reversed, .. }) => {
                let accesses = self.consecutive(stream, cell, false)?;
                let load = |access| {
                    let vector = self.code.emit(Op::LoadVector(access), &[ty])[0];
                    self.reverse(vector, reversed)
                };
                accesses.into_iter().map(load).collect()
            }
            Layout::Scattered { base, index, scale, offset } => {
                let partners = address.index.and_then(|index| self.partners(index));
                let is_array =
                    cell != Cell::Bool && address.scale == cell.bytes() && self.get(address.base).uniform().is_some();
                let address = Address { base, index: None, scale, offset };
                match (partners, length) {
                    (Some(partners), _) if is_array => self.exchange(address, &index, cell, partners),
                    (_, Some(length)) if is_array => self.look_up(address, &index, cell, length),
                    _ => self.gather(address, &index, cell),
                }
            }
        };
        let lanes = Lanes { parts, lane, range };
        if cell != Cell::Bool {
            return Some(lanes.into());
        }
        let zero = self.filled(lane, 0);
        let mask = self.zip(&zero, &lanes, MASK, |this, zero, part| this.code.compare(Comparison::Less, zero, part));
        self.truths.insert(mask.parts.clone(), lanes);
        Some(mask.into())
    }

    pub fn load_acquire(&mut self, address: Address) -> Option<Shape> {
        let Layout::Shared(address) = self.layout(address, Cell::Int, false)? else { return None };
        self.settle();
        let word = self.code.emit(Op::LoadAcquire(address), &[Ty::Int])[0];
        Some(self.uniform(word))
    }

    pub fn gather(&mut self, address: Address, index: &Shape, cell: Cell) -> Vec<Value> {
        let (lane, ty) = (cell.lane(), self.vector_type(cell.lane()));
        let absolute = self.code.known(address.base).is_some();
        if cell == Cell::Bool || lane == Lane::I32 && absolute {
            let (held, word) = (self.scratch(lane), word_cell(lane));
            self.each_lane(address, index, |this, address, number| {
                let mut value = this.code.load(address, cell);
                if cell == Cell::Bool {
                    value = this.code.unary(Unary::BoolToInt, value);
                }
                this.code.store(Address::item(held, number, word), word, value);
            });
            let accesses = self.held(held, word);
            return accesses.into_iter().map(|access| self.code.emit(Op::LoadVector(access), &[ty])[0]).collect();
        }
        self.costs.scattered += self.costs.weight * GATHER_COST * u64::from(self.plan.lanes);
        let index = if lane == Lane::I32 { self.confine(index, NARROW.bits()) } else { index.clone() };
        let (indices, masks) = (self.lanes(&index, lane.mask()), self.masks(lane));
        self.settle();
        let gather = |(index, mask)| {
            let address = Address { index: Some(index), ..address };
            self.code.emit(Op::LoadVector(Access { address, cell, mask }), &[ty])[0]
        };
        indices.parts.into_iter().zip(masks).map(gather).collect()
    }

    pub fn store(&mut self, address: Address, cell: Cell, value: &Shape) -> Option<()> {
        let layout = self.layout(address, cell, false)?;
        let mut lanes = self.lanes(value, cell.lane());
        if cell == Cell::Bool {
            lanes = self.map(&lanes, Range::BOOL, |this, part| this.code.unary(Unary::Negate, part));
        }
        if self.alarms.guards_memory || self.mask.is_some() {
            self.settle();
        }
        match layout {
            Layout::Shared(_) | Layout::Alternate(_) => return None,
            Layout::Consecutive(stream @ Stream { reversed, .. }) => {
                for (access, part) in self.consecutive(stream, cell, true)?.into_iter().zip(lanes.parts) {
                    let part = self.reverse(part, reversed);
                    self.code.emit(Op::StoreVector(access, part), &[]);
                }
            }
            Layout::Scattered { base, index, scale, offset } => {
                let (held, word) = (self.hold(&lanes), word_cell(lanes.lane));
                self.each_lane(Address { base, index: None, scale, offset }, &index, |this, address, number| {
                    let mut value = this.code.load(Address::item(held, number, word), word);
                    if cell == Cell::Bool {
                        value = this.code.compare(Comparison::NotEqual, value, 0);
                    }
                    this.code.store(address, if cell == Cell::Bool { cell } else { word }, value);
                });
            }
        }
        Some(())
    }

    /// Room for the lanes of one value.
    fn scratch(&mut self, lane: Lane) -> Value {
        self.code.emit(Op::Local(self.plan.lanes * lane.bytes()), &[Ty::Int])[0]
    }

    fn held(&self, scratch: Value, cell: Cell) -> Vec<Access> {
        let address = |part| Address::at(scratch, (part * self.plan.bits / 8) as i32);
        (0..self.part_count(cell.lane()) as u32)
            .map(|part| Access { address: address(part), cell, mask: None })
            .collect()
    }

    /// Puts lanes where scalar code can read them.
    fn hold(&mut self, lanes: &Lanes) -> Value {
        let scratch = self.scratch(lanes.lane);
        for (access, &part) in self.held(scratch, lanes.lane.cell()).into_iter().zip(&lanes.parts) {
            self.code.emit(Op::StoreVector(access, part), &[]);
        }
        scratch
    }

    /// A loop that visits the address and the number of each lane that runs.
    fn each_lane(&mut self, address: Address, index: &Shape, visit: impl FnOnce(&mut Self, Address, Value)) {
        self.costs.scattered += self.costs.weight * LANE_BY_LANE_COST * u64::from(self.plan.lanes);
        self.settle();
        let mask = self.mask.clone().map(|mask| (self.hold(&mask), word_cell(mask.lane)));
        let (from, line) = match index {
            Shape::Line(line) => (self.first_lane(*line), Ok(*line)),
            Shape::Lanes(lanes) => (self.hold(lanes), Err(word_cell(lanes.lane))),
        };
        let (start, end) = (self.code.int(0), self.code.int(self.plan.lanes.into()));
        let number = self.code.open_for(start, end, true);
        let index = match line {
            Ok(Line { stride, .. }) => {
                let distance = self.code.binary(Binary::Multiply, number, stride);
                self.code.binary(Binary::Add, from, distance)
            }
            Err(word) => self.code.load(Address::item(from, number, word), word),
        };
        let address = Address { index: Some(index), ..address };
        match mask {
            Some((mask, word)) => {
                let lane = self.code.load(Address::item(mask, number, word), word);
                let runs = self.code.compare(Comparison::NotEqual, lane, 0);
                self.code.open();
                visit(self, address, number);
                let then = self.code.close(Vec::new()).block;
                self.code.emit(Op::If { condition: runs, then, otherwise: Block::default() }, &[]);
            }
            None => visit(self, address, number),
        }
        let body = self.code.close(Vec::new()).block;
        let (state, initial, order) = (Vec::new(), Vec::new(), Order::Sequential);
        self.code.emit(Op::For(Box::new(For { index: number, start, end, state, initial, body, order })), &[]);
    }
}

/// The int cell that holds the bits of a lane.
fn word_cell(lane: Lane) -> Cell {
    lane.mask().cell()
}
