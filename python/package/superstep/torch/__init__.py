"""The back end "superstep" of `torch.distributed`, for CPU tensors.

PyTorch registers it when it is imported, so `init_process_group("superstep")` is all it takes.
"""

from typing import Any

__all__ = ["register"]

_is_registered = False


def register() -> None:
    """Makes the back end known, for a PyTorch whose plugins have been turned off."""
    global _is_registered
    import torch.distributed as dist

    if not dist.is_available() or _is_registered:
        return
    _is_registered = True
    from . import _start

    dist.Backend.register_backend("superstep", _create, extended_api=True, devices=["cpu"])
    _start.answer_rendezvous()


def _create(options: Any, _backend_options: Any) -> Any:
    from ._group import Group
    from ._start import team_for

    return Group(team_for(options), options.group_id)
