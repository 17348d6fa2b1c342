"""Run one program on many machines: BSP supersteps, messages and collectives.

    import numpy as np, superstep

    with superstep.join() as bsp:
        total = np.array([bsp.rank])
        bsp.allreduce(total, superstep.SUM)

`bsprun -n 4 python job.py` starts four ranks, and `python job.py` is a job of one.
"""

from ._errors import DeadlockError, Error, InvalidError, MismatchError
from ._life import join
from ._native import (
    BIT_AND,
    BIT_OR,
    BIT_XOR,
    LOGICAL_AND,
    LOGICAL_OR,
    LOGICAL_XOR,
    MAX,
    MIN,
    PRODUCT,
    SUM,
    Area,
    Bsp,
    Envelope,
    Operator,
    Queue,
    Request,
    Ticket,
)

__all__ = [
    "BIT_AND",
    "BIT_OR",
    "BIT_XOR",
    "LOGICAL_AND",
    "LOGICAL_OR",
    "LOGICAL_XOR",
    "MAX",
    "MIN",
    "PRODUCT",
    "SUM",
    "Area",
    "Bsp",
    "DeadlockError",
    "Envelope",
    "Error",
    "InvalidError",
    "MismatchError",
    "Operator",
    "Queue",
    "Request",
    "Ticket",
    "join",
]
