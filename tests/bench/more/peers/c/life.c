// A byte for each cell, in two grids whose rows repeat their far ends on either side.
#include "common.h"

static inline void wrap(uint8_t *row, int64_t n) {
    row[-1] = row[n - 1];
    row[n] = row[0];
}

void life(uint8_t *result, const uint8_t *start, int64_t n, int64_t generations) {
    int64_t margin = 64, stride = ROUND_UP(n + 2, margin);
    uint8_t *grids[2] = {zeros(margin + n * stride), zeros(margin + n * stride)};
#pragma omp parallel
    {
#pragma omp for
        for (int64_t i = 0; i < n; i++) wrap(memcpy(grids[0] + margin + i * stride, start + i * n, n), n);
        for (int64_t t = 0; t < generations; t++) {
            const uint8_t *old = grids[t & 1] + margin;
#pragma omp for
            for (int64_t i = 0; i < n; i++) {
                const uint8_t *a = old + (i + n - 1) % n * stride, *b = old + i * stride, *c = old + (i + 1) % n * stride;
                uint8_t *new = grids[~t & 1] + margin + i * stride;
#pragma omp simd
                for (int64_t j = 0; j < n; j++) {
                    uint8_t around = a[j - 1] + a[j] + a[j + 1] + b[j - 1] + b[j + 1] + c[j - 1] + c[j] + c[j + 1];
                    new[j] = (uint8_t)(around | b[j]) == 3;
                }
                wrap(new, n);
            }
        }
#pragma omp for
        for (int64_t i = 0; i < n; i++) memcpy(result + i * n, grids[generations & 1] + margin + i * stride, n);
    }
    free(grids[0]);
    free(grids[1]);
}
