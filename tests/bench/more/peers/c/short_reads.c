// A batch of reads runs across the lanes of one rolling row, in 8 bits. A read has under 255 letters.
#include "common.h"

enum { BATCH = 128 };

void short_reads(int64_t *result, int64_t reads, const uint8_t *probe, int64_t length, const uint8_t *bases) {
#pragma omp parallel for
    for (int64_t first = 0; first < reads; first += BATCH) {
        _Alignas(64) uint8_t letters[255][BATCH], row[255][BATCH], left[BATCH], diagonal[BATCH];
        for (int r = 0; r < BATCH; r++) {
            const uint8_t *read = bases + MIN(first + r, reads - 1) * length;
            for (int64_t j = 0; j < length; j++) letters[j][r] = read[j];
        }
        for (int64_t j = 0; j < length; j++) memset(row[j], j + 1, BATCH);
        for (int64_t i = 0; i < length; i++) {
            uint8_t letter = probe[i];
            memset(diagonal, i, BATCH);
            memset(left, i + 1, BATCH);
            for (int64_t j = 0; j < length; j++)
#pragma omp simd
                for (int r = 0; r < BATCH; r++) {
                    uint8_t above = row[j][r], before = left[r], corner = diagonal[r];
                    uint8_t earlier = MIN(above, corner), edited = MIN(earlier, before) + 1;
                    row[j][r] = left[r] = letters[j][r] == letter ? corner : edited;
                    diagonal[r] = above;
                }
        }
        for (int64_t r = 0; r < MIN(BATCH, reads - first); r++) result[first + r] = row[length - 1][r];
    }
}
