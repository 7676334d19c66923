// Compressed rows for the graph kernels.
#include "common.h"

typedef struct { int64_t tail, head; } Edge;

// The edges into v are begin[v] <= e < begin[v + 1], in their original order.
typedef struct { int32_t *begin, *tail; double *length; } Graph;

// A counting sort by head, with a table of counts for each thread. `length` may be null.
static inline Graph by_head(const Edge *edges, const double *length, int64_t m, int64_t n) {
    Graph g = {zeros((n + 1) * sizeof(int32_t)), zeros(m * sizeof(int32_t)), length ? zeros(m * sizeof *length) : NULL};
    int32_t *counts[omp_get_max_threads()];
#pragma omp parallel
    {
        Range mine = my_share(0, m);
        int32_t *next = counts[omp_get_thread_num()] = zeros(n * sizeof *next);
        for (int64_t e = mine.begin; e < mine.end; e++) next[edges[e].head]++;
        int threads = omp_get_num_threads();
#pragma omp barrier
#pragma omp single
        for (int32_t v = 0, total = 0; v < n; g.begin[++v] = total)
            for (int t = 0; t < threads; t++) {
                int32_t count = counts[t][v];
                counts[t][v] = total;
                total += count;
            }
        for (int64_t e = mine.begin; e < mine.end; e++) {
            int32_t place = next[edges[e].head]++;
            g.tail[place] = edges[e].tail;
            if (length) g.length[place] = length[e];
        }
        free(next);
    }
    return g;
}

static inline void free_graph(Graph g) {
    free(g.begin);
    free(g.tail);
    free(g.length);
}
