// In place and right-looking, a panel of rows at a time. It finds the transpose of L, whose updates have unit stride.
#include "panel.h"

// Finishes the given columns of row i, whose diagonal is final.
static inline void finish_row(double *a, int64_t n, int64_t k0, int64_t i, Range columns) {
    for (int64_t k = k0; k < i; k++) eliminate(a + i * n, a + k * n, a[k * n + i], columns);
    double diagonal = a[i * n + i];
    for (int64_t j = columns.begin; j < columns.end; j++) a[i * n + j] /= diagonal;
}

void cholesky(double *a, int64_t n) {
    double *packed = zeros(n * PANEL * sizeof *packed);
#pragma omp parallel
    for (int64_t k0 = 0; k0 < n; k0 += PANEL) {
        int64_t k1 = MIN(k0 + PANEL, n);
#pragma omp single
        for (int64_t i = k0; i < k1; i++) {
            for (int64_t k = k0; k < i; k++) a[i * n + i] -= a[k * n + i] * a[k * n + i];
            a[i * n + i] = sqrt(a[i * n + i]);
            finish_row(a, n, k0, i, (Range){i + 1, k1});
        }
        Range mine = my_share(k1, n);
        for (int64_t i = k0; i < k1; i++) finish_row(a, n, k0, i, mine);
        for (int64_t j = mine.begin; j < mine.end; j++)
            for (int64_t k = k0; k < k1; k++) packed[j * PANEL + k - k0] = a[k * n + j];
#pragma omp barrier
        update_trailing(a, n, k1, packed, 1);
    }
    free(packed);
#pragma omp parallel for schedule(dynamic)
    for (int64_t i0 = 0; i0 < n; i0 += 8)
        for (int64_t j = i0 + 1; j < n; j++)
            for (int64_t i = i0; i < MIN(i0 + 8, j); i++) {
                a[j * n + i] = a[i * n + j];
                a[i * n + j] = 0;
            }
}
