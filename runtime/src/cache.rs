//! The sizes of the processor's caches, which tiles are fitted to.

/// For a system that does not tell.
const USUAL_BYTES: usize = 512 << 10;

/// The second level, which is the largest that a core has to itself on most processors.
pub fn private_cache_bytes() -> usize {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `sysconf` takes any name, and only reads.
    if let Ok(bytes @ 1..) = usize::try_from(unsafe { libc::sysconf(libc::_SC_LEVEL2_CACHE_SIZE) }) {
        return bytes;
    }
    USUAL_BYTES
}
