// Two grids, with the test for change in the same pass as the step.
#include "common.h"

void laplace(double *result, int64_t n) {
    size_t bytes = n * n * sizeof *result;
    double *other = memcpy(zeros(bytes), result, bytes), *u = result, *new = other;
    for (int64_t moving = 1; moving;) {
        moving = 0;
#pragma omp parallel for firstprivate(u, new) reduction(| : moving)
        for (int64_t i = 1; i < n - 1; i++) {
            const double *restrict old = u + i * n;
            double *restrict row = new + i * n;
            for (int64_t j = 1; j < n - 1; j++) {
                double cell = (old[j - n] + old[j + n] + old[j - 1] + old[j + 1]) / 4;
                moving |= fabs(cell - old[j]) >= 1e-4;
                row[j] = cell;
            }
        }
        SWAP(u, new);
    }
    if (u != result) memcpy(result, u, bytes);
    free(other);
}
