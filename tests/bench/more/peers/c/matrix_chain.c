// By chain length, in 32 bits. The lower triangle mirrors the upper, so both operands have unit stride.
#include "common.h"

int64_t matrix_chain(const int32_t *restrict p, int64_t n) {
    int64_t stride = n + 1;
    int32_t *m = zeros(stride * stride * sizeof *m);
#pragma omp parallel
    for (int64_t span = 1; span < n; span++) {
#pragma omp for
        for (int64_t i = 1; i <= n - span; i++) {
            int64_t j = i + span;
            int32_t *row = m + i * stride, *column = m + j * stride, ends = p[i - 1] * p[j], best = INT32_MAX;
            for (int64_t k = i; k < j; k++) best = MIN(best, row[k] + column[k + 1] + ends * p[k]);
            row[j] = column[i] = best;
        }
    }
    int64_t fewest = m[stride + n];
    free(m);
    return fewest;
}
