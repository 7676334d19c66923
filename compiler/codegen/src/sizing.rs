//! The sizes of chunks, tiles and rows. Generated code calls these with what it learns as it runs.
//!
//! Work is counted in *grains*, each the least that is worth a thread. Every count is from 0 to [`HUGE`].

/// A count that no memory holds and no loop reaches, but to which a little can safely be added.
pub const HUGE: usize = 1 << 62;

pub const CACHE_LINE: usize = 64;

/// The product of two counts, or else one that no memory holds.
pub extern "C" fn product(a: usize, b: usize) -> usize {
    a.saturating_mul(b).min(HUGE)
}

pub extern "C" fn div_ceil(count: usize, size: usize) -> usize {
    if count <= size { usize::from(count > 0) } else { count.div_ceil(size.max(1)) }
}

/// How many parts, from 1 to `most`, have at least a grain each.
fn parts(grains: f64, most: usize) -> usize {
    (grains as usize).clamp(1, most.max(1))
}

/// The size of the chunks of `count` positions, a multiple of `unit`. There are at most `most` of them.
pub extern "C" fn chunk_size(grains: f64, threads: usize, count: usize, unit: usize, most: usize) -> usize {
    /// Enough to even out chunks of unequal work, such as the rows of a triangle.
    const CHUNKS_PER_THREAD: usize = 8;
    /// A thread gets several chunks only if each has this many grains.
    const SPARE_CHUNK: usize = 64;
    /// Long chunks share no cache line, and fill whole vectors.
    const MULTIPLE: usize = 32;

    // A recursive module asks this millions of times for tiny spaces, where the divisions below would show.
    if grains < 2.0 && unit == 1 {
        return count.max(1);
    }
    let chunks = parts(grains, threads) * parts(grains / (SPARE_CHUNK * threads) as f64, CHUNKS_PER_THREAD);
    let size = count.div_ceil(chunks.min(most).max(1)).max(1);
    size.next_multiple_of(if unit == 1 && size > 4 * MULTIPLE { MULTIPLE } else { unit })
}

/// The rows of each strip of a wavefront: as many as may be, but so that each thread gets as many strips as the others.
pub extern "C" fn strip_height(grains: f64, threads: usize, rows: usize, least: usize, most: usize) -> usize {
    /// Tall strips fill whole vectors and bands.
    const MULTIPLE: usize = 32;

    let threads = parts(grains, threads);
    let height = rows.div_ceil(rows.div_ceil(most * threads).max(1) * threads);
    if height < MULTIPLE { height } else { height.next_multiple_of(MULTIPLE).min(most) }.max(least).max(1)
}

/// The rows of each strip of an archive. A strip wastes a triangle at each end, so it is much wider than tall.
pub extern "C" fn archive_height(grains: f64, threads: usize, rows: usize, columns: usize, least: usize) -> usize {
    const MOST: usize = 1024;
    /// In a table that is too small to share, the waste does not matter.
    const SMALL: usize = 128;

    strip_height(grains, threads, rows, least, (columns / 4).clamp(if grains < 2.0 { SMALL } else { 1 }, MOST))
}

/// The steps of each strip of a skewed iteration.
pub extern "C" fn strip_steps(grains: f64, threads: usize, steps: usize) -> usize {
    /// More steps would save little traffic, and keep more rows in the cache.
    const MOST: usize = 8;

    if grains < 2.0 { steps.max(1) } else { strip_height(grains, threads, steps, 1, MOST) }
}

/// The columns of each tile of a strip. A thread waits for one tile of each earlier thread before it starts.
pub extern "C" fn tile_width(grains: f64, threads: usize, columns: usize, most: usize) -> usize {
    const TILES_PER_THREAD: usize = 4;

    columns.div_ceil(parts(grains, TILES_PER_THREAD * threads)).clamp(1, most)
}

/// The stride of a table's rows of this many cells, of which the smallest have this size.
pub extern "C" fn row_stride(count: usize, size: usize) -> usize {
    /// Rows this long start on a cache line, which wastes at most an eighth of them.
    const LONG_ROW: usize = 8 * CACHE_LINE;
    /// Rows that are a multiple of this far apart would crowd into a few sets of the cache.
    const ALIASING: usize = 256;

    if count < LONG_ROW / size {
        return count;
    }
    let aligned = count.next_multiple_of(CACHE_LINE / size);
    aligned + if aligned.is_multiple_of(ALIASING / size) { CACHE_LINE / size } else { 0 }
}

pub extern "C" fn power_of_two(count: usize) -> usize {
    count.min(HUGE).next_power_of_two()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn little_work_is_one_chunk() {
        assert!(chunk_size(1.9, 8, 1000, 1, HUGE) >= 1000);
        assert!(chunk_size(f64::NAN, 8, 0, 1, HUGE) >= 1);
    }

    #[test]
    fn chunks_hold_whole_runs() {
        assert_eq!(chunk_size(10.0, 2, 10_000, 4096, HUGE), 8192);
        assert_eq!(chunk_size(1e9, 2, 1 << 20, 1, 2), 1 << 19);
    }

    #[test]
    fn threads_get_equally_many_strips() {
        let height = strip_height(1e9, 2, 3000, 1, 1024);
        assert_eq!((height, 3000usize.div_ceil(height)), (768, 4));
        assert_eq!(strip_height(1e9, 4, 5, 3, 1024), 3);
    }

    #[test]
    fn long_rows_are_aligned_but_do_not_alias() {
        assert_eq!([row_stride(10, 8), row_stride(1001, 8), row_stride(1024, 8)], [10, 1008, 1032]);
    }
}
