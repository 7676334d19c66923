//! Classes a communication by how its source is related to the processor that asks (the report's section 3).

use crystal_machine::Route;

use crate::analysis::affine::Affine;
use crate::analysis::terms::Terms;

/// `own` holds the processor's index on each axis, and `source` that of what it reads.
pub fn classify(terms: &Terms, own: &[Affine], source: &[Affine]) -> Route {
    let offset = |own: &Affine, source: &Affine| i64::try_from((source - own).as_constant()?).ok();
    let pairs = || own.iter().zip(source);
    if own.len() == source.len() {
        if let Some(offsets) = pairs().map(|(own, source)| offset(own, source)).collect() {
            return Route::Shift(offsets);
        }
        if pairs().all(|(own, source)| offset(own, terms.cyclic(source).map_or(source, |cyclic| cyclic.0)).is_some()) {
            return Route::CyclicShift;
        }
    }
    let follows = |source: &Affine, own: &Affine| {
        own.terms()
            .all(|index| source.terms().any(|term| terms.regs(index).iter().any(|reg| terms.regs(term).contains(reg))))
    };
    let mirrors = |source: &Affine, own: &Affine| {
        source.parts.len() == 1 && own.terms().all(|index| source.coefficient(index).abs() == 1)
    };
    if own.iter().any(|own| !source.iter().any(|source| follows(source, own))) {
        Route::Broadcast
    } else if own.iter().all(|own| source.iter().any(|source| mirrors(source, own))) {
        Route::Permutation
    } else {
        Route::General
    }
}
