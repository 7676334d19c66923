// In place, in one pass a step: a row of hz follows as soon as the row of ey below it is new.
#include "common.h"

static inline void step_ey(double *restrict ey, const double *restrict hz, int64_t ny) {
    for (int64_t j = 0; j < ny; j++) ey[j] -= 0.5 * (hz[j] - hz[j - ny]);
}

void fdtd2d(double *hz, int64_t nx, int64_t ny, int64_t steps) {
    double *ex = zeros(nx * ny * sizeof *ex), *ey = zeros(nx * ny * sizeof *ey);
#pragma omp parallel
    {
        Range mine = my_share(0, nx - 1);
        for (int64_t t = 1; t <= steps; t++) {
            // The row of ey between two shares needs the old hz of both.
            if (mine.begin < mine.end) step_ey(ey + mine.end * ny, hz + mine.end * ny, ny);
#pragma omp single
            for (int64_t j = 0; j < ny; j++) ey[j] = sin(0.1 * t);
            for (int64_t i = mine.begin; i < mine.end; i++) {
                double *x = ex + i * ny, *y = ey + i * ny, *z = hz + i * ny;
                if (i + 1 < mine.end) step_ey(y + ny, z + ny, ny);
#pragma omp simd
                for (int64_t j = 1; j < ny; j++) x[j] -= 0.5 * (z[j] - z[j - 1]);
#pragma omp simd
                for (int64_t j = 0; j < ny - 1; j++) z[j] -= 0.7 * (x[j + 1] - x[j] + y[j + ny] - y[j]);
            }
#pragma omp barrier
        }
    }
    free(ex);
    free(ey);
}
