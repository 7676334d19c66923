//! The processor to generate code for, and Cranelift's settings.

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};

use crate::Error;

pub(crate) const CRANELIFT_BITS: u32 = 128;

/// The widest vectors that there is an encoder for on this processor.
pub fn vector_bits() -> u32 {
    crate::x86::vector_bits().unwrap_or(CRANELIFT_BITS)
}

pub(crate) fn host() -> Result<OwnedTargetIsa, Error> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        // Results that do not fit in registers go through the caller's frame.
        ("enable_multi_ret_implicit_sret", "true"),
        // A large frame must not step over the guard page.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).map_err(Error::new)?;
    }
    cranelift_native::builder().map_err(Error::new)?.finish(settings::Flags::new(flags)).map_err(Error::new)
}
