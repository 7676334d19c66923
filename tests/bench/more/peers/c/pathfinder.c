// Two rolling rows in 32 bits, with a guard cell at each end and the columns shared among the threads.
#include "common.h"

void pathfinder(int64_t *result, const int64_t *wall, int64_t rows, int64_t columns) {
    int32_t *costs[2] = {zeros((columns + 2) * sizeof(int32_t)), zeros((columns + 2) * sizeof(int32_t))};
    for (int k = 0; k < 2; k++) costs[k][0] = costs[k][columns + 1] = INT32_MAX;
#pragma omp parallel
    {
        Range mine = my_share(0, columns);
        for (int64_t r = 0; r < rows; r++) {
            const int32_t *old = costs[r & 1] + 1;
            int32_t *new = costs[~r & 1] + 1;
#pragma omp simd
            for (int64_t c = mine.begin; c < mine.end; c++) {
                int32_t left = old[c - 1], middle = old[c], right = old[c + 1];
                new[c] = (int32_t)wall[r * columns + c] + MIN(MIN(left, right), middle);
            }
#pragma omp barrier
        }
    }
    for (int64_t c = 0; c < columns; c++) result[c] = costs[rows & 1][c + 1];
    free(costs[0]);
    free(costs[1]);
}
