// Each page pulls from its compressed row of links, and a rank is divided by its degree once a round.
#include "graph.h"

void pagerank(double *rank, int64_t n, const Edge *links, int64_t m, int64_t rounds) {
    Graph g = by_head(links, NULL, m, n);
    int32_t *degree = zeros(n * sizeof *degree);
    double *share = zeros(n * sizeof *share), damping = 0.85;
    for (int64_t e = 0; e < m; e++) degree[g.tail[e]]++;
    for (int64_t v = 0; v < n; v++) rank[v] = 1.0 / n;
#pragma omp parallel
    for (int64_t t = 0; t < rounds; t++) {
#pragma omp for simd
        for (int64_t v = 0; v < n; v++) share[v] = rank[v] / degree[v];
#pragma omp for schedule(dynamic, 1024)
        for (int64_t v = 0; v < n; v++) {
            double sum = 0;
            for (int32_t e = g.begin[v]; e < g.begin[v + 1]; e++) sum += share[g.tail[e]];
            rank[v] = (1 - damping) / n + damping * sum;
        }
    }
    free_graph(g);
    free(degree);
    free(share);
}
