// Remembers the steps of every start in 16 bits. The starts between two powers of two run side by side, each until
// it falls below the lower one, and a run of halvings is one shift.
#include "common.h"

int64_t collatz(int64_t limit) {
    uint16_t *steps = zeros(limit * sizeof *steps);
#pragma omp parallel
    for (int64_t known = 2; known < limit; known *= 2) {
#pragma omp for
        for (int64_t start = known; start < MIN(2 * known, limit); start++) {
            int count = __builtin_ctzll(start);
            int64_t n = start >> count;
            while (n >= known) {
                int halvings = __builtin_ctzll(3 * n + 1);
                n = (3 * n + 1) >> halvings;
                count += 1 + halvings;
            }
            steps[start] = count + steps[n];
        }
    }
    int64_t longest = 1;
    for (int64_t start = 1, most = 0; start < limit; start++)
        if (steps[start] > most) most = steps[longest = start];
    free(steps);
    return longest;
}
