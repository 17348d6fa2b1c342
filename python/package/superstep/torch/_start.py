"""Joining the job, whether bsprun, torchrun or nothing has started it."""

import importlib
import os
import secrets
import socket
import sys
from collections.abc import Iterator
from typing import Any

import torch.distributed as dist

from .. import Bsp, InvalidError, _life, join


class LocalStore(dist.Store):
    """Stands in for PyTorch's store, which this back end does without."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, Any] = {}

    def set(self, key: str, value: Any) -> None:
        self.values[key] = value.encode() if isinstance(value, str) else bytes(value)

    def get(self, key: str) -> Any:
        self.wait([key])
        return self.values[key]

    def wait(self, keys: list[str], timeout: Any = None) -> None:
        if not self.check(keys):
            raise InvalidError("this needs PyTorch's own store: set MASTER_ADDR and MASTER_PORT")

    def check(self, keys: list[str]) -> bool:
        return all(key in self.values for key in keys)


# C++ keeps a store without its Python half.
_stores: list[LocalStore] = []


def answer_rendezvous() -> None:
    """Spares a job on this back end the variables that torchrun would have set."""
    handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
    usual = handlers["env"]

    def handle(url: str, **options: Any) -> Iterator[Any]:
        # A handler is not told the back end. `init_process_group`, which resumes this, has it.
        is_ours = "superstep" in str(sys._getframe(1).f_locals.get("backend"))
        if is_ours and ("BSP_RANK" in os.environ or "MASTER_ADDR" not in os.environ):
            yield from _place_rank(url, usual, options)
        else:
            yield from usual(url, **options)

    handlers["env"] = handle


def _place_rank(url: str, usual: Any, options: dict[str, Any]) -> Iterator[Any]:
    world = join()
    os.environ.update(RANK=str(world.rank), WORLD_SIZE=str(world.size))
    os.environ.update(LOCAL_RANK=str(world.local_rank), LOCAL_WORLD_SIZE=str(world.local_size))
    if "MASTER_ADDR" in os.environ:
        yield from usual(url, **options)
    else:
        _stores.append(LocalStore())
        yield _stores[-1], world.rank, world.size


def team_for(options: Any) -> Bsp:
    """The team of a process group that is being made."""
    ranks = list(options.global_ranks_in_group) or list(range(options.group_size))
    rank = ranks[options.group_rank]
    if _life._world is None and "BSP_RANK" not in os.environ:
        if dist.is_initialized() and ranks != list(range(dist.get_world_size())):
            raise InvalidError('the first group on "superstep" must have all ranks')
        _meet(options.store, rank, len(ranks))
    world = join()
    if world.rank != rank or max(ranks) >= world.size:
        raise InvalidError(f"PyTorch has this process as rank {rank} of {len(ranks)}, but {world}")
    return world._among(ranks)


def _meet(store: dist.Store, rank: int, size: int) -> None:
    """Tells all ranks where rank 0 listens, through the store."""
    if size == 1:
        return
    # The store outlives a restart by torchrun.
    key = f"superstep/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '')}"
    if rank == 0:
        is_one_host = os.environ.get("LOCAL_WORLD_SIZE") == str(size)
        host = "127.0.0.1" if is_one_host else os.environ.get("MASTER_ADDR", socket.gethostname())
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        store.set(key, f"{host}:{port} {secrets.token_hex(32)}")
    address, secret = store.get(key).decode().split()
    os.environ.update(BSP_RANK=str(rank), BSP_SIZE=str(size), BSP_RENDEZVOUS=address)
    os.environ.setdefault("BSP_SECRET", secret)
