// Two rolling rows shared among the threads. The payoffs are split by parity, so a step reads them with unit stride.
#include "common.h"

double binomial(int64_t n) {
    double spot = 100, strike = 105, rate = 0.05, volatility = 0.2, dt = 1.0 / n;
    double up = exp(volatility * sqrt(dt)), p = (exp(rate * dt) - 1 / up) / (up - 1 / up), discount = exp(-rate * dt);
    size_t bytes = (n + 1) * sizeof(double);
    double *payoff[2] = {zeros(bytes), zeros(bytes)}, *rows[2] = {zeros(bytes), zeros(bytes)};
    for (int64_t k = 0; k <= 2 * n; k++) payoff[k & 1][k / 2] = strike - spot * pow(up, k - n);
    for (int64_t j = 0; j <= n; j++) rows[n & 1][j] = MAX(payoff[0][j], 0);
#pragma omp parallel
    for (int64_t t = n - 1; t >= 0; t--) {
        const double *later = rows[~t & 1], *exercise = payoff[(n - t) & 1] + (n - t) / 2;
        double *now = rows[t & 1];
        Range mine = my_share(0, t + 1);
#pragma omp simd
        for (int64_t j = mine.begin; j < mine.end; j++) {
            double hold = discount * (p * later[j + 1] + (1 - p) * later[j]), sell = exercise[j];
            now[j] = MAX(sell, hold);
        }
#pragma omp barrier
    }
    double value = rows[0][0];
    for (int k = 0; k < 2; k++) {
        free(payoff[k]);
        free(rows[k]);
    }
    return value;
}
