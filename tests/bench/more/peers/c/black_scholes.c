// One SIMD loop that calls glibc's vector functions, which its header declares only under -ffast-math.
#include "common.h"

#define VECTOR __attribute__((simd("notinbranch"), const))
VECTOR double exp(double);
VECTOR double log(double);
VECTOR double erf(double);

static inline double N(double x) { return (1 + erf(x * M_SQRT1_2)) / 2; }

void black_scholes(double *restrict price, const double *restrict options, int64_t n) {
    const double r = 0.02, sigma = 0.3;
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; i++) {
        double S = options[3 * i], K = options[3 * i + 1], T = options[3 * i + 2], spread = sigma * sqrt(T);
        double d1 = (log(S / K) + (r + sigma * sigma / 2) * T) / spread;
        price[i] = S * N(d1) - K * exp(-r * T) * N(d1 - spread);
    }
}
