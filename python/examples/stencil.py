"""Heat on a plate, by the five-point stencil. Each rank has a band of columns, between two halos.

bsprun -n 4 python stencil.py [CELLS_A_SIDE [STEPS]]
"""

import sys

import numpy as np
from numpy.typing import NDArray

import superstep

LEFTWARDS, RIGHTWARDS = 0, 1


def step(heat: NDArray[np.float64]) -> None:
    around = heat[:-2, 1:-1] + heat[2:, 1:-1] + heat[1:-1, :-2] + heat[1:-1, 2:]
    heat[1:-1, 1:-1] = around / 4


def main(bsp: superstep.Bsp, side: int = 200, steps: int = 100) -> None:
    plate = np.zeros((side + 2, side + 2))
    plate[0] = np.linspace(0, 100, side + 2)
    if side < bsp.size:
        bsp.abort(f"{bsp.size} ranks need at least as many columns")
    first, end = (side * rank // bsp.size for rank in (bsp.rank, bsp.rank + 1))
    band = plate[:, first : end + 2].copy()

    for _ in range(steps):
        requests = []
        if bsp.rank > 0:
            requests.append(bsp.start_send(bsp.previous, LEFTWARDS, band[:, 1]))
            requests.append(bsp.start_recv_into(bsp.previous, RIGHTWARDS, band[:, 0]))
        if bsp.rank < bsp.size - 1:
            requests.append(bsp.start_send(bsp.next, RIGHTWARDS, band[:, -2]))
            requests.append(bsp.start_recv_into(bsp.next, LEFTWARDS, band[:, -1]))
        for request in requests:
            request.wait()
        step(band)

    bands = bsp.gather_object(0, band[:, 1:-1])
    if bands is not None:
        for _ in range(steps):
            step(plate)
        assert np.array_equal(np.hstack(bands), plate[:, 1:-1])
        print(f"the mean is {plate.mean():.6f} after {steps} steps: correct")


with superstep.join() as world:
    main(world, *map(int, sys.argv[1:]))
