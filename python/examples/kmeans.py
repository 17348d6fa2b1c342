"""Lloyd's k-means. Each rank has some of the points, and all sum their clusters in each round.

bsprun -n 4 python kmeans.py [POINTS]
"""

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import superstep

Matrix = NDArray[np.float64]
CLUSTERS, ROUNDS = 5, 20


def kmeans(points: Matrix, centres: Matrix, add_up: Callable[[Matrix], None]) -> Matrix:
    for _ in range(ROUNDS):
        nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        # The last column counts the points of a cluster.
        sums = np.zeros((len(centres), points.shape[1] + 1))
        np.add.at(sums, nearest, np.column_stack([points, np.ones(len(points))]))
        add_up(sums)
        centres = sums[:, :-1] / np.maximum(sums[:, -1:], 1)
    return centres


with superstep.join() as bsp:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    random = np.random.default_rng(1)
    points = random.normal(size=(count, 3)) + 4 * random.integers(CLUSTERS, size=(count, 1))
    own = bsp.scatter_object(0, np.array_split(points, bsp.size))
    centres = kmeans(own, points[:CLUSTERS], lambda sums: bsp.allreduce(sums, superstep.SUM))
    if bsp.rank == 0:
        assert np.allclose(centres, kmeans(points, points[:CLUSTERS], lambda sums: None))
        print(f"{CLUSTERS} centres of {count} points: correct")
