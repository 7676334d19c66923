// By size of set, in 16 bits. A set's row gives C(S + {j}, j) for every j at once, which is one vector minimum for
// each member. There are at most 32 cities besides home.
#include "common.h"

enum { LANES = 32 };

int64_t held_karp(const int64_t *d, int64_t n) {
    int64_t home = n - 1, all = ((int64_t)1 << home) - 1;
    int16_t from[LANES + 1][LANES] = {0}, (*onward)[LANES] = zeros((all + 1) * sizeof *onward);
    for (int64_t k = 0; k < n; k++)
        for (int64_t j = 0; j < home; j++) from[k][j] = d[k * n + j];
    memcpy(onward[0], from[home], sizeof *onward);
#pragma omp parallel
    for (int size = 1; size < home; size++) {
#pragma omp for schedule(static, 4096)
        for (int64_t S = 1; S < all; S++) {
            if (__builtin_popcountll(S) != size) continue;
            int16_t best[LANES];
            for (int j = 0; j < LANES; j++) best[j] = INT16_MAX;
            for (int64_t left = S; left; left &= left - 1) {
                int k = __builtin_ctzll(left);
                int16_t so_far = onward[S ^ (left & -left)][k];
#pragma omp simd
                for (int j = 0; j < LANES; j++) {
                    int16_t length = so_far + from[k][j], least = best[j];
                    best[j] = MIN(least, length);
                }
            }
            memcpy(onward[S], best, sizeof best);
        }
    }
    int64_t shortest = INT64_MAX;
    for (int64_t j = 0; j < home; j++) shortest = MIN(shortest, onward[all ^ (int64_t)1 << j][j] + d[j * n + home]);
    free(onward);
    return shortest;
}
