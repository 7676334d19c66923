//! What tiles are sized for. No result depends on it.

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub threads: usize,
    /// The size of the largest cache that a core has to itself.
    pub cache_bytes: usize,
    /// The least work worth a tile or a thread, in simple operations.
    pub grain: u64,
}

/// A typical cell takes about this many simple operations, once it is in vector lanes.
const WORK_PER_CELL: u64 = 2;
/// A tile has at most this many times the least that is worthwhile, so that a small grain gives small tiles.
const MOST_GRAINS: i64 = 12;

impl Target {
    /// The fewest cells worth a tile or a thread.
    pub(crate) fn least_cells(&self) -> i64 {
        (self.grain / WORK_PER_CELL).clamp(1, 1 << 40) as i64
    }

    /// Whether tiles are so small that it would be pointless to align them.
    pub(crate) fn is_fine(&self) -> bool {
        self.least_cells() < 64
    }

    /// How many cells of one step a tile should have. Half the cache is left to its edges and to other data.
    pub(crate) fn tile_cells(&self, bytes_per_cell: i64) -> i64 {
        (self.cache_bytes as i64 / 2 / bytes_per_cell).clamp(1, self.least_cells() * MOST_GRAINS)
    }
}
