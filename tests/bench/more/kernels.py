"""The inputs of each program in programs/, by name."""

import numpy as np
from numpy.random import Generator

from kernels import Inputs, Size, letters, mutated


def sparse_graph(rng: Generator, n: int, degree: int) -> np.ndarray:
    """Shuffled edges: a cycle through every vertex, and random ones whose heads favour the low numbers."""
    cycle = rng.permutation(n)
    m = n * (degree - 1)
    tails = np.concatenate([cycle, rng.integers(0, n, m)])
    heads = np.concatenate([np.roll(cycle, 1), (n * rng.random(m) ** 2).astype(np.int64)])
    return np.stack([tails, heads], axis=1)[rng.permutation(n * degree)]


def dominant(rng: Generator, n: int) -> np.ndarray:
    """A diagonally dominant matrix, which needs no pivoting."""
    return rng.random((n, n)) + n * np.eye(n)


def bellman_ford(rng: Generator, size: Size) -> Inputs:
    n = size(200_000, 1_500_000)
    edges = sparse_graph(rng, n, 8)
    return {"edges": edges, "length": rng.uniform(1, 100, len(edges)), "n": n}


def binomial(rng: Generator, size: Size) -> Inputs:
    return {"n": size(25_000, 120_000)}


def black_scholes(rng: Generator, size: Size) -> Inputs:
    return {"options": rng.uniform([5, 1, 0.25], [30, 100, 10], (size(8_000_000, 80_000_000), 3))}


def cholesky(rng: Generator, size: Size) -> Inputs:
    A = dominant(rng, size(2000, 5500))
    return {"A": A + A.T}


def collatz(rng: Generator, size: Size) -> Inputs:
    return {"limit": size(9_000_000, 70_000_000)}


def fdtd2d(rng: Generator, size: Size) -> Inputs:
    return {"start": rng.random((size(800, 3000), size(1000, 3400))), "steps": size(100, 120)}


def held_karp(rng: Generator, size: Size) -> Inputs:
    """Under 32 cities and distances under 1000, so a tour fits in 16 bits."""
    n = size(21, 25, exact=True)
    return {"d": rng.integers(1, 1000, (n, n))}


def jaccard(rng: Generator, size: Size) -> Inputs:
    return {"baskets": (2000 * rng.random((size(600, 2400), 60)) ** 2).astype(np.int64)}


def laplace(rng: Generator, size: Size) -> Inputs:
    """A cool plate with one hot edge: about 2200 steps at either size."""
    n = size(300, 1200)
    start = np.full((n, n), 0.1)
    start[0] = rng.uniform(0.9, 1.1, n)
    return {"start": start}


def life(rng: Generator, size: Size) -> Inputs:
    n = size(2000, 7000)
    return {"start": rng.random((n, n)) < 0.3, "generations": size(300, 300)}


def lu(rng: Generator, size: Size) -> Inputs:
    return {"A": dominant(rng, size(1600, 4500))}


def matrix_chain(rng: Generator, size: Size) -> Inputs:
    """Dimensions under 64, so every cost fits in 32 bits."""
    return {"p": rng.integers(8, 64, size(1300, 3500))}


def needleman_wunsch(rng: Generator, size: Size) -> Inputs:
    a = letters(rng, size(10_000, 25_000))
    return {"a": a, "b": mutated(rng, a, 0.1)}


def pagerank(rng: Generator, size: Size) -> Inputs:
    n = size(200_000, 1_500_000)
    return {"links": sparse_graph(rng, n, 12), "n": n, "rounds": size(20, 30)}


def pathfinder(rng: Generator, size: Size) -> Inputs:
    """The peer takes well under a second, but a larger wall would take several GB."""
    return {"wall": rng.integers(0, 10, (size(1000, 2500), size(80_000, 100_000)))}


def queens(rng: Generator, size: Size) -> Inputs:
    return {"n": size(13, 15, exact=True)}


def short_reads(rng: Generator, size: Size) -> Inputs:
    """Each read is the probe with some letters replaced, and turned by up to five places."""
    probe = letters(rng, size(60, 120))
    reads = size(500_000, 3_000_000)
    turns = np.stack([np.roll(probe, k) for k in range(6)])
    bases = turns[rng.integers(0, len(turns), reads)].ravel()
    errors = rng.integers(0, len(bases), len(bases) // 8)
    bases[errors] = letters(rng, len(errors))
    return {"probe": probe, "bases": bases}


def time_warp(rng: Generator, size: Size) -> Inputs:
    return {name: np.cumsum(rng.normal(size=size(6000, 25_000))) for name in ("x", "y")}


def wave(rng: Generator, size: Size) -> Inputs:
    n = size(1000, 3500)
    return {"start": rng.random((n, n)), "c": rng.uniform(0.2, 0.5, (n, n)), "steps": size(100, 120)}


KERNELS = [
    bellman_ford, binomial, black_scholes, cholesky, collatz, fdtd2d, held_karp, jaccard, laplace, life,
    lu, matrix_chain, needleman_wunsch, pagerank, pathfinder, queens, short_reads, time_warp, wave,
]  # fmt: skip
