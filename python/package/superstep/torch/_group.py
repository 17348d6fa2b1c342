"""A process group on a team."""

import atexit
import contextlib
import threading
import weakref
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .. import BIT_AND, BIT_OR, BIT_XOR, MAX, MIN, PRODUCT, SUM, Bsp, InvalidError, Request
from .._native import _Lent

_Op = dist.ReduceOp
_OPERATORS = {
    _Op.SUM: SUM,
    _Op.AVG: SUM,
    _Op.PRODUCT: PRODUCT,
    _Op.MIN: MIN,
    _Op.MAX: MAX,
    _Op.BAND: BIT_AND,
    _Op.BOR: BIT_OR,
    _Op.BXOR: BIT_XOR,
}
_DTYPES = {it: str(it)[len("torch.") :] for it in vars(torch).values() if type(it) is torch.dtype}

# Earlier versions wait for whatever a call returns.
_NEEDS_WORK = torch.torch_version.TorchVersion(torch.__version__) < (2, 8)

_PATIENCE = timedelta(milliseconds=20)

Step = Callable[[], object]


def lend(tensor: Tensor, afterwards: list[Step] | None = None) -> Any:
    """The tensor as an array. One that is written and has to be copied adds the copy back."""
    if not tensor.is_cpu or tensor.is_sparse:
        raise InvalidError("the back end superstep takes only dense tensors on the CPU")
    packed = tensor
    if not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
        packed = tensor.resolve_conj().resolve_neg().contiguous()
        if afterwards is not None:
            afterwards.append(lambda: tensor.copy_(packed))
    return _Lent(packed, packed.data_ptr(), packed.nbytes, packed.itemsize, _DTYPES[packed.dtype])


def run_steps(steps: list[Step]) -> None:
    with torch.inference_mode():
        while steps:
            steps.pop(0)()


def joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def to_be_split(tensors: list[Tensor], afterwards: list[Step]) -> Any:
    """An array whose parts are copied to `tensors` afterwards."""
    sizes = [tensor.numel() for tensor in tensors]
    whole = tensors[0].new_empty(sum(sizes))
    for tensor, part in zip(tensors, whole.split(sizes), strict=True):
        afterwards.append(partial(tensor.copy_, part.view(tensor.shape)))
    return lend(whole)


class Work(dist.Work):
    def __init__(
        self, team: Bsp, requests: list[Request], outputs: list[Tensor], afterwards: list[Step]
    ) -> None:
        super().__init__()
        self.team, self.requests, self.outputs = team, requests, outputs
        self.afterwards = afterwards
        self.source = -1
        self.waiting = threading.Lock()

    def wait(self, timeout: timedelta | None = None) -> bool:
        with self.waiting:
            for request in self.requests:
                envelope = request.wait(timeout.total_seconds() if timeout else None)
                self.source = envelope.source if envelope else -1
            if self.afterwards:
                run_steps(self.afterwards)
        return True

    def is_completed(self) -> bool:
        return all(request.is_finished() for request in self.requests) and self.wait()

    def is_success(self) -> bool:
        return self.is_completed()

    def result(self) -> list[Tensor]:
        return self.outputs

    def _source_rank(self) -> int:
        return self.source

    source_rank = _source_rank

    def get_future(self) -> "torch.futures.Future[Any]":
        future: torch.futures.Future[Any] = torch.futures.Future()

        def complete() -> None:
            try:
                self.wait()
            except Exception as error:
                _completing.add(threading.current_thread())
                future.set_exception(error)
            else:
                _completing.add(threading.current_thread())
                future.set_result(self.outputs)

        # Within a host the cores do the moving, so there is nothing to overlap with. But the other
        # ranks may not make this call before this one has gone on.
        if self.team.local_size == self.team.size:
            with contextlib.suppress(TimeoutError):
                self.wait(_PATIENCE)
                future.set_result(self.outputs)
                return future
        threading.Thread(target=complete, name="superstep-future", daemon=True).start()
        return future


_completing: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


@atexit.register
def _join_completing() -> None:
    """A daemon thread that the interpreter's exit ends inside PyTorch aborts the process."""
    for thread in threading.enumerate():
        if thread in _completing:
            thread.join()


class Group(dist.ProcessGroup):
    """The names of its methods and their arguments are PyTorch's."""

    def __init__(self, team: Bsp, name: str) -> None:
        super().__init__(team.rank, team.size)
        self.team, self.own_name = team, name

    def getBackendName(self) -> str:
        return "superstep"

    def getGroupName(self) -> str:
        return self.own_name

    def setGroupName(self, name: str) -> None:
        self.own_name = name

    def getGroupDesc(self) -> str:
        return self.own_name

    def setGroupDesc(self, description: str) -> None:
        pass

    def _get_backend(self, device: torch.device) -> Any:
        """PyTorch asks this for features that it lacks."""
        return self

    def _call(
        self, name: str, opts: Any, outputs: list[Tensor], afterwards: list[Step], *arguments: Any
    ) -> Work | None:
        """Makes the team's call `name`, in the background unless PyTorch would wait at once."""
        if getattr(opts, "asyncOp", True) or _NEEDS_WORK:
            request = getattr(self.team, "start_" + name)(*arguments)
            return Work(self.team, [request], outputs, afterwards)
        getattr(self.team, name)(*arguments)
        if afterwards:
            run_steps(afterwards)
        return None

    def _operator(self, opts: Any, output: Tensor | None, afterwards: list[Step]) -> Any:
        kind = _Op.SUM if opts is None else getattr(getattr(opts, "reduceOp", opts), "op", opts)
        if kind not in _OPERATORS:
            raise InvalidError(f"the back end superstep has no {kind}")
        if kind == _Op.AVG and output is not None:
            rounding = None if output.is_floating_point() or output.is_complex() else "trunc"
            afterwards.append(partial(output.div_, self.team.size, rounding_mode=rounding))
        return _OPERATORS[kind]

    def barrier(self, opts: Any = None) -> Work | None:
        return self._call("barrier", opts, [], [])

    def broadcast(self, tensors: list[Tensor], opts: Any) -> Work | None:
        after: list[Step] = []
        data = lend(tensors[0], after if opts.rootRank != self.team.rank else None)
        return self._call("bcast", opts, tensors, after, opts.rootRank, data)

    def allreduce(self, tensors: list[Tensor] | Tensor, opts: Any = None) -> Work | None:
        tensors = [tensors] if isinstance(tensors, Tensor) else tensors
        after: list[Step] = []
        data = lend(tensors[0], after)
        operator = self._operator(opts, tensors[0], after)
        return self._call("allreduce", opts, tensors, after, data, operator)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Work | None:
        return self._all([self.allreduce([tensor], opts) for tensor in tensors])

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work | None:
        after: list[Step] = []
        data, root = lend(tensors[0], after), opts.rootRank
        operator = self._operator(opts, tensors[0] if root == self.team.rank else None, after)
        return self._call("reduce", opts, tensors, after, root, data, operator)

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        after: list[Step] = []
        blocks = [lend(tensor, after) for tensor in outputs[0]]
        return self._call("allgather", opts, outputs[0], after, lend(inputs[0]), blocks)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work | None:
        after: list[Step] = []
        return self._call("allgather", opts, [output], after, lend(input), lend(output, after))

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        pairs = zip(outputs, inputs, strict=True)
        return self._all([self.all_gather_single(*pair, opts) for pair in pairs])

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work | None:
        after: list[Step] = []
        tensors = outputs[0] if opts.rootRank == self.team.rank else []
        whole = to_be_split(tensors, after) if tensors else None
        return self._call("gather", opts, tensors, after, opts.rootRank, lend(inputs[0]), whole)

    def gather_single(self, output: Tensor, input: Tensor, opts: Any) -> Work | None:
        after: list[Step] = []
        whole = lend(output, after) if opts.rootRank == self.team.rank else None
        return self._call("gather", opts, [output], after, opts.rootRank, lend(input), whole)

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work | None:
        after: list[Step] = []
        whole = lend(joined(inputs[0])) if opts.rootRank == self.team.rank else None
        own = lend(outputs[0], after)
        return self._call("scatter", opts, outputs, after, opts.rootRank, whole, own)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Work | None:
        after: list[Step] = []
        counts, own = [tensor.numel() for tensor in inputs[0]], lend(outputs[0], after)
        arguments = lend(joined(inputs[0])), counts, own, self._operator(opts, outputs[0], after)
        return self._call("reduce_scatterv", opts, outputs, after, *arguments)

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work | None:
        after: list[Step] = []
        arguments = lend(input), lend(output, after), self._operator(opts, output, after)
        return self._call("reduce_scatter", opts, [output], after, *arguments)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        pairs = zip(outputs, inputs, strict=True)
        return self._all([self.reduce_scatter_single(*pair, opts) for pair in pairs])

    def alltoall(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        after: list[Step] = []
        sent, received = ([tensor.numel() for tensor in side] for side in (inputs, outputs))
        arguments = lend(joined(inputs)), sent, to_be_split(outputs, after), received
        return self._call("alltoallv", opts, outputs, after, *arguments)

    def all_to_all_single(
        self, output: Tensor, input: Tensor, received: list[int], sent: list[int], opts: Any = None
    ) -> Work | None:
        def counts(tensor: Tensor, rows: list[int]) -> list[int]:
            even = [tensor.numel() // self.team.size] * self.team.size
            return [count * tensor.shape[1:].numel() for count in rows] or even

        after: list[Step] = []
        arguments = lend(input), counts(input, sent), lend(output, after), counts(output, received)
        return self._call("alltoallv", opts, [output], after, *arguments)

    def send(self, tensors: list[Tensor], to: int, tag: int = 0) -> Work | None:
        return self._call("send", None, tensors, [], to, tag, lend(tensors[0]))

    def recv(self, tensors: list[Tensor], source: int | None, tag: int = 0) -> Work | None:
        after: list[Step] = []
        return self._call("recv_into", None, tensors, after, source, tag, lend(tensors[0], after))

    def recv_anysource(self, tensors: list[Tensor], tag: int = 0) -> Work | None:
        return self.recv(tensors, None, tag)

    def _all(self, works: list[Work | None]) -> Work:
        started = [work for work in works if work]
        requests = [request for work in started for request in work.requests]
        outputs = [tensor for work in started for tensor in work.outputs]
        return Work(self.team, requests, outputs, [it for w in started for it in w.afterwards])

    # Their names in earlier versions of PyTorch.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single
