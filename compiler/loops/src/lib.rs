//! The loop IR, and its vectoriser.

mod build;
mod facts;
mod fold;
mod ir;
mod prune;
mod range;
mod simplify;
mod text;
mod vectorise;
mod verify;
mod walk;

pub use ir::*;
pub use verify::verify;

use simplify::simplify;
use vectorise::Vectoriser;

/// Cleans the module up, and gives its independent loops kernels on vectors of `vector_bits` (128, 256 or 512, at
/// most what `crystal_native::vector_bits` allows). With less than 128, every loop stays scalar.
pub fn optimise(module: &mut Module, vector_bits: u32) {
    debug_assert_eq!(verify(module), Ok(()), "before `optimise`");
    let mut vectoriser = Vectoriser::new(vector_bits, module.functions.len());
    for number in 0..module.functions.len() {
        let is_independent = |op: &Op| matches!(op, Op::For(each) if each.order == Order::Independent);
        // The vectoriser reads a loop as it was before its own pass, so it needs a pass to go first.
        if vector_bits >= 128 && module.functions[number].body.any(is_independent) {
            module.functions[number] = simplify(module, number, None);
        }
        module.functions[number] = simplify(module, number, Some(&mut vectoriser));
    }
    module.functions.extend(vectoriser.into_kernels());
    debug_assert_eq!(verify(module), Ok(()), "after `optimise`:\n{module}");
}
