"""The C files in this folder, compiled by gcc and called through ctypes."""

from ctypes import c_double
from pathlib import Path

import numpy as np
from numpy import ndarray

from peers.c import Compiler


class Loops(Compiler):
    folder = Path(__file__).parent

    def bellman_ford(self, edges: ndarray, length: ndarray, n: int) -> ndarray:
        return self.fill("bellman_ford", np.empty(n), n, edges, length, len(edges))

    def binomial(self, n: int) -> float:
        return self.call("binomial", n, returns=c_double)

    def black_scholes(self, options: ndarray) -> ndarray:
        return self.fill("black_scholes", np.empty(len(options)), options, len(options))

    def cholesky(self, A: ndarray) -> ndarray:
        return self.fill("cholesky", A.copy(), len(A))

    def collatz(self, limit: int) -> int:
        return self.call("collatz", limit)

    def fdtd2d(self, start: ndarray, steps: int) -> ndarray:
        return self.fill("fdtd2d", start.copy(), *start.shape, steps)

    def held_karp(self, d: ndarray) -> int:
        return self.call("held_karp", d, len(d))

    def jaccard(self, baskets: ndarray) -> ndarray:
        return self.fill("jaccard", np.empty((len(baskets), len(baskets))), baskets.astype(np.int32), *baskets.shape)

    def laplace(self, start: ndarray) -> ndarray:
        return self.fill("laplace", start.copy(), len(start))

    def life(self, start: ndarray, generations: int) -> ndarray:
        return self.fill("life", np.empty_like(start), start, len(start), generations)

    def lu(self, A: ndarray) -> ndarray:
        return self.fill("lu", A.copy(), len(A))

    def matrix_chain(self, p: ndarray) -> int:
        return self.call("matrix_chain", p.astype(np.int32), len(p) - 1)

    def needleman_wunsch(self, a: ndarray, b: ndarray) -> ndarray:
        columns = np.empty(len(a) + len(b), np.int64)
        count = self.call("needleman_wunsch", columns, a, len(a), b, len(b))
        return columns[:count][::-1]

    def pagerank(self, links: ndarray, n: int, rounds: int) -> ndarray:
        return self.fill("pagerank", np.empty(n), n, links, len(links), rounds)

    def pathfinder(self, wall: ndarray) -> ndarray:
        return self.fill("pathfinder", np.empty(wall.shape[1], np.int64), wall, *wall.shape)

    def queens(self, n: int) -> int:
        return self.call("queens", n)

    def short_reads(self, probe: ndarray, bases: ndarray) -> ndarray:
        reads = len(bases) // len(probe)
        return self.fill("short_reads", np.empty(reads, np.int64), reads, probe, len(probe), bases)

    def time_warp(self, x: ndarray, y: ndarray) -> float:
        return self.call("time_warp", x, len(x), y, len(y), returns=c_double)

    def wave(self, start: ndarray, c: ndarray, steps: int) -> ndarray:
        return self.fill("wave", start.copy(), c, len(start), steps)


gcc = Loops("gcc")

KIND = "general"
VERSION = gcc.version
KERNELS = gcc.kernels
