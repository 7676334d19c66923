// Sets are sorted 32-bit arrays. One merge without branches counts the common items, and the union's size follows.
#include "common.h"

static int ascending(const void *a, const void *b) { return *(const int32_t *)a - *(const int32_t *)b; }

void jaccard(double *result, int32_t *baskets, int64_t n, int64_t width) {
    int64_t *size = zeros(n * sizeof *size);
#pragma omp parallel for
    for (int64_t a = 0; a < n; a++) {
        int32_t *items = baskets + a * width;
        qsort(items, width, sizeof *items, ascending);
        for (int64_t k = 0; k < width; k++)
            if (k == 0 || items[k] != items[k - 1]) items[size[a]++] = items[k];
    }
#pragma omp parallel for
    for (int64_t a = 0; a < n; a++)
        for (int64_t b = 0; b < n; b++) {
            const int32_t *A = baskets + a * width, *B = baskets + b * width;
            int64_t common = 0;
            for (int64_t i = 0, j = 0; i < size[a] && j < size[b];) {
                int32_t x = A[i], y = B[j];
                common += x == y;
                i += x <= y;
                j += y <= x;
            }
            result[a * n + b] = (double)common / (size[a] + size[b] - common);
        }
    free(size);
}
