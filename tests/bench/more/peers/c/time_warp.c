// One rolling row. Each cell waits for its left neighbour, so only a minimum and an addition lie on that path.
#include "common.h"

double time_warp(const double *restrict x, int64_t m, const double *restrict y, int64_t n) {
    double *restrict row = zeros(n * sizeof *row);
    for (int64_t j = 0; j < n; j++) row[j] = INFINITY;
    for (int64_t i = 0; i < m; i++) {
        double left = INFINITY, diagonal = i == 0 ? 0 : INFINITY;
        for (int64_t j = 0; j < n; j++) {
            double above = row[j], earlier = MIN(above, diagonal), gap = x[i] - y[j];
            row[j] = left = gap * gap + MIN(earlier, left);
            diagonal = above;
        }
    }
    double distance = sqrt(row[n - 1]);
    free(row);
    return distance;
}
