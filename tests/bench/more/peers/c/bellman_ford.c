// Rounds over compressed rows until nothing changes. They work in place, so a round sees its own earlier results.
#include "graph.h"

void bellman_ford(double *distance, int64_t n, const Edge *edges, const double *length, int64_t m) {
    Graph g = by_head(edges, length, m, n);
    for (int64_t v = 0; v < n; v++) distance[v] = v == 0 ? 0 : INFINITY;
    for (int changed = 1; changed;) {
        changed = 0;
#pragma omp parallel for schedule(dynamic, 1024) reduction(| : changed)
        for (int64_t v = 1; v < n; v++) {
            double best = distance[v], before;
            for (int32_t e = g.begin[v]; e < g.begin[v + 1]; e++) {
#pragma omp atomic read
                before = distance[g.tail[e]];
                best = MIN(best, before + g.length[e]);
            }
            if (best < distance[v]) {
#pragma omp atomic write
                distance[v] = best;
                changed = 1;
            }
        }
    }
    free_graph(g);
}
