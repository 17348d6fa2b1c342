"""Times one library's calls, and prints `library call bytes microseconds`. bench/python runs it.

python_calls.py arrays|objects superstep|mpi4py [BYTES,...]
python_calls.py torch|training superstep|gloo [BYTES,...]
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Calls = dict[str, Callable[[], object]]
kind, library = sys.argv[1:3]
sizes = [int(size) for size in sys.argv[3].split(",")] if len(sys.argv) > 3 else [0]

if kind in ("torch", "training"):
    import torch
    import torch.distributed as dist

    dist.init_process_group(library)
    rank, ranks = dist.get_rank(), dist.get_world_size()

    def longest(seconds: float) -> float:
        dist.all_reduce(value := torch.tensor(seconds, dtype=torch.float64), dist.ReduceOp.MAX)
        return float(value)

elif library == "mpi4py":
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    rank, ranks = comm.rank, comm.size

    def longest(seconds: float) -> float:
        return float(comm.allreduce(seconds, MPI.MAX))

else:
    import superstep

    bsp = superstep.join()
    rank, ranks = bsp.rank, bsp.size

    def longest(seconds: float) -> float:
        return bsp.allreduce_object(seconds, superstep.MAX)


def round_trip(send: Callable[[], object], receive: Callable[[], object]) -> Callable[[], object]:
    first, second = (send, receive) if rank == 0 else (receive, send)
    return lambda: rank < 2 and (first(), second())


def arrays(size: int) -> Calls:
    """`size` is that of the longest array."""
    data, peer = np.full(size // 8, 0.0), 1 - rank
    block = np.ones(max(size // 8 // ranks, 1))
    blocks, more = np.tile(block, ranks), np.tile(block, ranks)
    if library == "mpi4py":
        return {
            "bcast": lambda: comm.Bcast(data, 0),
            "allreduce": lambda: comm.Allreduce(MPI.IN_PLACE, data, MPI.SUM),
            "gather": lambda: comm.Gather(block, blocks, 0),
            "allgather": lambda: comm.Allgather(block, blocks),
            "alltoall": lambda: comm.Alltoall(blocks, more),
            "round_trip": round_trip(lambda: comm.Send(data, peer), lambda: comm.Recv(data, peer)),
        }
    return {
        "bcast": lambda: bsp.bcast(0, data),
        "allreduce": lambda: bsp.allreduce(data, superstep.SUM),
        "gather": lambda: bsp.gather(0, block, blocks),
        "allgather": lambda: bsp.allgather(block, blocks),
        "alltoall": lambda: bsp.alltoall(blocks, more),
        "round_trip": round_trip(
            lambda: bsp.send(peer, 0, data), lambda: bsp.recv_into(peer, 0, data)
        ),
    }


def objects(size: int) -> Calls:
    """A number, a list of numbers, or a dictionary with an array."""
    value: Any = 1.5 if size <= 8 else [0.5] * (size // 8)
    value = {"step": 1, "data": np.ones(size // 8)} if size > 4096 else value
    peer = 1 - rank
    if library == "mpi4py":
        return {
            "bcast": lambda: comm.bcast(value, 0),
            "gather": lambda: comm.gather(value, 0),
            "allgather": lambda: comm.allgather(value),
            "allreduce": lambda: comm.allreduce(value, lambda left, right: left),
            "round_trip": round_trip(lambda: comm.send(value, peer), lambda: comm.recv(None, peer)),
        }
    return {
        "bcast": lambda: bsp.bcast_object(0, value),
        "gather": lambda: bsp.gather_object(0, value),
        "allgather": lambda: bsp.allgather_object(value),
        "allreduce": lambda: bsp.allreduce_object(value, lambda left, right: left),
        "round_trip": round_trip(
            lambda: bsp.send_object(peer, 0, value), lambda: bsp.recv_object(peer, 0)
        ),
    }


def tensors(size: int) -> Calls:
    data, block = torch.zeros(size // 4), torch.zeros(size // 4 // ranks)
    return {
        "broadcast": partial(dist.broadcast, data, 0),
        "all_reduce": partial(dist.all_reduce, data),
        "all_gather": partial(dist.all_gather, [block.clone() for _ in range(ranks)], block),
    }


def training(_size: int) -> Calls:
    """A network of 1.3 million weights, on a batch of 32."""
    layers = [torch.nn.Linear(512, 512) for _ in range(5)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
    optimiser, batch = torch.optim.SGD(model.parameters(), lr=1e-3), torch.randn(32, 512)

    def step() -> None:
        optimiser.zero_grad()
        model(batch).square().mean().backward()
        optimiser.step()

    return {"step": step}


def measure(call: Callable[[], object]) -> float:
    """The median of batches of at least 4 ms, each timed by its slowest rank."""
    call()
    repeats, times = 1, list[float]()
    while len(times) < 5 and sum(times) < 0.5:
        longest(0)
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        seconds = longest(time.perf_counter() - start)
        if times or seconds > 4e-3:
            times.append(seconds)
        else:
            repeats *= 2
    return statistics.median(times) / repeats


calls_for = {"arrays": arrays, "objects": objects, "torch": tensors, "training": training}[kind]
for size in sizes:
    for name, call in calls_for(size).items():
        microseconds = measure(call) * 1e6
        if rank == 0:
            print(library, name, size, f"{microseconds:.3f}", flush=True)
if kind in ("torch", "training"):
    dist.destroy_process_group()
