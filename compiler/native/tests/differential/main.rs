//! Random loops give the same results as they are written, simplified, and with kernels of each width.
//!
//! Every array lies between two pages that may not be touched, flush against one of them.

#![cfg(unix)]

mod generate;

use crystal_loops::*;
use generate::{INPUTS, LENGTH, MOST_TRIPS, Program, Random, generate, limit};

/// A multiple of the size of a page on every host.
const PAGE: usize = 64 << 10;

struct Array {
    mapping: *mut u8,
    offset: usize,
    cell: Cell,
}

impl Array {
    fn new(cell: Cell, at_end: bool) -> Array {
        // SAFETY: it maps new memory, and changes the protection of nothing else.
        let mapping = unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let mapping = libc::mmap(std::ptr::null_mut(), 3 * PAGE, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(mapping.byte_add(PAGE), PAGE, libc::PROT_READ | libc::PROT_WRITE), 0);
            mapping.cast()
        };
        Array { mapping, offset: if at_end { 2 * PAGE - LENGTH as usize * cell.bytes() as usize } else { PAGE }, cell }
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: these bytes are in the open page, which only this array reaches.
        unsafe {
            std::slice::from_raw_parts_mut(self.mapping.add(self.offset), LENGTH as usize * self.cell.bytes() as usize)
        }
    }

    fn cells(&mut self) -> impl Iterator<Item = &mut [u8]> {
        let size = self.cell.bytes() as usize;
        self.bytes().chunks_mut(size)
    }

    /// With all NaNs alike.
    fn contents(&mut self) -> Vec<u8> {
        if self.cell == Cell::Float {
            let nans = self.cells().filter(|cell| f64::from_le_bytes(cell[..].try_into().unwrap()).is_nan());
            nans.for_each(|cell| cell.fill(0xFF));
        }
        self.bytes().to_vec()
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        // SAFETY: `new` made this mapping, and no borrow of it outlives the array.
        unsafe { libc::munmap(self.mapping.cast(), 3 * PAGE) };
    }
}

/// `wild` inputs have the extremes of their types among them.
fn input(cell: Cell, random: &mut Random, wild: bool) -> Array {
    let mut array = Array::new(cell, random.below(2) == 0);
    for bytes in array.cells() {
        let (small, extreme, any) = (random.below(200) - 60, wild && random.below(8) == 0, random.bits());
        let bits = match cell {
            Cell::Bool => any & 1,
            Cell::Short { .. } | Cell::Narrow { .. } => {
                limit(cell).filter(|_| extreme).map_or(small / 2, |limit| any.rem_euclid(2 * limit) - limit)
            }
            Cell::Int if extreme => random.pick(&[any, any >> 31, i64::MIN, i64::MAX]),
            Cell::Int => small,
            Cell::Float if extreme => {
                random.pick(&[0.0, -0.0, 0.0, -0.0, f64::NAN, f64::INFINITY, 1e300]).to_bits() as i64
            }
            Cell::Float => (small as f64 / 6.0).to_bits() as i64,
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    }
    array
}

/// Makes the code store whether each kernel succeeded, in the word before its table.
fn spy(block: &mut Block, table: Value, types: &mut Vec<Ty>) {
    block.insts.iter_mut().flat_map(|inst| inst.op.blocks_mut()).for_each(|inner| spy(inner, table, types));
    if let Some(position) = block.insts.iter().position(|inst| matches!(inst.op, Op::Launch(..))) {
        let succeeded = Value(types.len() as u32);
        types.push(Ty::Bool);
        let not = Inst { results: vec![succeeded], op: Op::Unary(Unary::Not, block.insts[position].results[0]) };
        let store = Inst { results: vec![], op: Op::Store(Address::at(table, -8), Cell::Bool, succeeded) };
        block.insts.splice(position + 1..position + 1, [not, store]);
    }
}

/// The outputs of a few runs unless they failed, and in how many a kernel succeeded.
fn run(program: &Program, module: &Module, seed: u64) -> (Vec<Option<Vec<Vec<u8>>>>, usize) {
    let (code, mut random, mut launches) = (crystal_native::compile(module).unwrap(), Random(seed), 0);
    // SAFETY: the function is an entry with one parameter, and `code` outlives its calls.
    let entry = unsafe { std::mem::transmute::<usize, extern "C" fn(*mut usize) -> bool>(code.address(FunctionId(0))) };
    let outcome = |round: usize| {
        let mut arrays: Vec<_> = INPUTS.into_iter().map(|cell| input(cell, &mut random, round % 2 == 1)).collect();
        arrays.extend(program.outputs.iter().map(|&cell| Array::new(cell, random.below(2) == 0)));
        let most = random.pick(&[24, MOST_TRIPS, MOST_TRIPS]);
        let mut table = vec![0, random.below(most + 1) as usize];
        table.extend(arrays.iter_mut().map(|array| array.bytes().as_mut_ptr() as usize));
        let failed = entry(table.as_mut_ptr().wrapping_add(1));
        launches += table[0];
        (!failed).then(|| arrays[INPUTS.len()..].iter_mut().map(Array::contents).collect())
    };
    ((0..RUNS).map(outcome).collect(), launches)
}

const RUNS: usize = 6;

/// `CRYSTAL_SEEDS=FIRST..END` tries other loops.
fn seeds() -> std::ops::Range<u64> {
    let given = std::env::var("CRYSTAL_SEEDS").unwrap_or("0..60".into());
    let (first, end) = given.split_once("..").expect("seeds are FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn every_width_agrees() {
    let widths = [0, 128, 256, 512].into_iter().filter(|&bits| bits <= crystal_native::vector_bits());
    let mut tallies: Vec<_> = widths.map(|bits| (bits, 0)).collect();
    for seed in seeds() {
        let program = generate(seed);
        let plain = Module { functions: vec![program.function.clone()] };
        let (expected, _) = run(&program, &plain, seed);
        for (bits, tally) in &mut tallies {
            let mut module = plain.clone();
            optimise(&mut module, *bits);
            let Function { body, params, types, .. } = &mut module.functions[0];
            spy(body, params[0], types);
            let (outcomes, launches) = run(&program, &module, seed);
            assert!(outcomes == expected, "seed {seed} differs at {bits} bits:\n{plain}\n{module}");
            *tally += launches;
        }
    }
    for (bits, tally) in tallies.into_iter().skip(1) {
        assert!(tally > seeds().count() * RUNS / 5, "kernels of {bits} bits succeeded only {tally} times");
    }
}
