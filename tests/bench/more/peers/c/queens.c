// The same search, with the threads sharing the first two rows. One pass over the queens finds every safe column.
#include "common.h"

static inline uint32_t safe_columns(const uint32_t *placed, int rows, int n) {
    uint32_t attacked = 0;
    for (int row = 0; row < rows; row++)
        attacked |= placed[row] | placed[row] << (rows - row) | placed[row] >> (rows - row);
    return ~attacked & ((1u << n) - 1);
}

static int64_t ways(uint32_t *placed, int rows, int n) {
    if (rows == n) return 1;
    int64_t total = 0;
    for (uint32_t safe = safe_columns(placed, rows, n); safe; safe &= safe - 1) {
        placed[rows] = safe & -safe;
        total += ways(placed, rows + 1, n);
    }
    return total;
}

int64_t queens(int64_t n) {
    int64_t total = 0;
#pragma omp parallel for collapse(2) schedule(dynamic) reduction(+ : total)
    for (int first = 0; first < n; first++)
        for (int second = 0; second < n; second++) {
            uint32_t placed[32] = {1u << first, 1u << second};
            if (safe_columns(placed, 1, n) & placed[1]) total += ways(placed, 2, n);
        }
    return total;
}
