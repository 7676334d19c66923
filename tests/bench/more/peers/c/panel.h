// The trailing update that the blocked factorisations share.
#include "common.h"

enum { PANEL = 64, ROWS = 4, COLUMNS = 32 };

// Subtracts L U from rows and columns `from` and up of the n by n matrix a. U is the PANEL rows of a above them, and
// L(i, k) is l[i * PANEL + k]. With `upper`, tiles below the diagonal are left out. Every thread must call it.
static inline void update_trailing(double *a, int64_t n, int64_t from, const double *l, int upper) {
#pragma omp for schedule(dynamic, 4)
    for (int64_t j0 = from; j0 < n; j0 += COLUMNS) {
        int64_t width = MIN(COLUMNS, n - j0), end = upper ? j0 + width : n;
        _Alignas(64) double u[PANEL][COLUMNS] = {0};
        for (int k = 0; k < PANEL; k++) memcpy(u[k], a + (from - PANEL + k) * n + j0, width * sizeof *a);
        for (int64_t i0 = from; i0 < end; i0 += ROWS) {
            double sum[ROWS][COLUMNS] = {0};
            for (int i = 0; i < ROWS; i++)
                for (int j = 0; j < COLUMNS; j += 8) __builtin_prefetch(a + MIN(i0 + i, n - 1) * n + j0 + j, 1);
            for (int k = 0; k < PANEL; k++)
#pragma GCC unroll 4
                for (int i = 0; i < ROWS; i++) {
                    double factor = l[MIN(i0 + i, n - 1) * PANEL + k];
#pragma omp simd simdlen(8)
                    for (int j = 0; j < COLUMNS; j++) sum[i][j] += factor * u[k][j];
                }
            for (int64_t i = 0; i < MIN(ROWS, end - i0); i++)
                for (int64_t j = 0; j < width; j++) a[(i0 + i) * n + j0 + j] -= sum[i][j];
        }
    }
}

// row[j] -= factor * pivot[j] for j in the range.
static inline void eliminate(double *restrict row, const double *restrict pivot, double factor, Range range) {
    for (int64_t j = range.begin; j < range.end; j++) row[j] -= factor * pivot[j];
}
