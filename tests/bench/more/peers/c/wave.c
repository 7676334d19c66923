// Two grids: the new step overwrites the one before last.
#include "common.h"

void wave(double *result, const double *restrict c, int64_t n, int64_t steps) {
    double *other = memcpy(zeros(n * n * sizeof *other), result, n * n * sizeof *other);
#pragma omp parallel
    for (int64_t t = 2; t <= steps; t++) {
        double *new = (steps - t) & 1 ? other : result, *u = (steps - t) & 1 ? result : other;
#pragma omp for
        for (int64_t i = 2; i < n - 2; i++) {
#pragma omp simd
            for (int64_t k = i * n + 2; k < (i + 1) * n - 2; k++) {
                double near = u[k - n] + u[k + n] + u[k - 1] + u[k + 1];
                double far = u[k - 2 * n] + u[k + 2 * n] + u[k - 2] + u[k + 2];
                new[k] = 2 * u[k] - new[k] + c[k] * c[k] * (-5 * u[k] + 4.0 / 3 * near - 1.0 / 12 * far);
            }
        }
    }
    free(other);
}
