// In place and right-looking, a panel of columns at a time.
#include "panel.h"

// Turns row i of the panel into multipliers, as far as the diagonal.
static inline void factor_row(double *a, int64_t n, int64_t i, Range panel) {
    for (int64_t k = panel.begin; k < MIN(i, panel.end); k++)
        eliminate(a + i * n, a + k * n, a[i * n + k] /= a[k * n + k], (Range){k + 1, panel.end});
}

void lu(double *a, int64_t n) {
    double *packed = zeros(n * PANEL * sizeof *packed);
#pragma omp parallel
    for (int64_t k0 = 0; k0 < n; k0 += PANEL) {
        Range panel = {k0, MIN(k0 + PANEL, n)}, mine = my_share(panel.end, n);
#pragma omp single
        for (int64_t i = k0; i < panel.end; i++) factor_row(a, n, i, panel);
        for (int64_t i = k0; i < panel.end; i++)
            for (int64_t k = k0; k < i; k++) eliminate(a + i * n, a + k * n, a[i * n + k], mine);
#pragma omp for
        for (int64_t i = panel.end; i < n; i++) {
            factor_row(a, n, i, panel);
            memcpy(packed + i * PANEL, a + i * n + k0, PANEL * sizeof *a);
        }
        update_trailing(a, n, panel.end, packed, 0);
    }
    free(packed);
}
