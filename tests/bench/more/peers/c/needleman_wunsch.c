// Two rolling rows hold F(i, j) - GAP * j, which makes the step from the left a running maximum, and each cell keeps
// its move in a byte. Gives the number of columns, which it writes last first.
#include "common.h"

enum { GAP = -2 };

int64_t needleman_wunsch(int64_t *columns, const uint8_t *restrict a, int64_t m, const uint8_t *restrict b, int64_t n) {
    int32_t *above = zeros((n + 1) * sizeof *above), *row = zeros((n + 1) * sizeof *row);
    uint8_t *moves = zeros(m * n);
    for (int64_t i = 0; i < m; i++) {
        uint8_t letter = a[i], *move = moves + i * n;
        int32_t most = row[0] = GAP * (i + 1);
#pragma omp simd reduction(inscan, max : most)
        for (int64_t j = 0; j < n; j++) {
            most = MAX(most, MAX(above[j + 1] + GAP, above[j] + 2 * (letter == b[j]) - 1 - GAP));
#pragma omp scan inclusive(most)
            row[j + 1] = most;
        }
#pragma omp simd
        for (int64_t j = 0; j < n; j++) {
            int32_t paired = above[j] + 2 * (letter == b[j]) - 1 - GAP, down = above[j + 1] + GAP;
            move[j] = row[j + 1] == paired ? 0 : row[j + 1] == down ? 1 : 2;
        }
        SWAP(above, row);
    }
    int64_t count = 0;
    for (int64_t i = m, j = n; i > 0 || j > 0;) {
        int move = columns[count++] = i == 0 ? 2 : j == 0 ? 1 : moves[(i - 1) * n + j - 1];
        i -= move != 2;
        j -= move != 1;
    }
    free(above);
    free(row);
    free(moves);
    return count;
}
