"""Every collective, against what NumPy makes of all ranks' data."""

import array
import ctypes
import functools

import numpy as np
import pytest

import superstep
from superstep import MAX, SUM
from superstep.testing import processes


def data_of(rank, count):
    return np.random.default_rng(rank).integers(100, size=count)


def strided(values):
    view = np.full(2 * len(values), -1, values.dtype)[::-2]
    view[:] = values
    return view


def check_all(bsp, call, make, n):
    rank, size, root = bsp.rank, bsp.size, bsp.size - 1
    all_ = np.array([data_of(other, n * size) for other in range(size)])
    counts = [other % 3 * n // 2 for other in range(size)]
    starts = np.cumsum([0, *counts])
    own, block = all_[rank], slice(n * rank, n * rank + n)
    uneven = slice(starts[rank], starts[rank + 1])

    def expect(expected, name, *arguments, initial=None):
        output = make(np.zeros(len(expected), int) if initial is None else initial.copy())
        call(name, *(output if it is ... else it for it in arguments))
        assert np.array_equal(output, expected), name

    at_root = lambda result, otherwise: result if rank == root else otherwise  # noqa: E731
    lower = all_[:rank].sum(axis=0) if rank else own
    joined = np.concatenate([all_[other, : counts[other]] for other in range(size)])
    call("barrier")
    expect(all_[root], "bcast", root, ..., initial=own)
    expect(at_root(all_.sum(axis=0), own), "reduce", root, ..., SUM, initial=own)
    expect(at_root(all_.max(axis=0), 0 * own), "reduce_into", root, make(own), ..., MAX)
    for name, result in [("allreduce", all_.sum(0)), ("scan", all_[: rank + 1].sum(0))]:
        expect(result, name, ..., SUM, initial=own)
        expect(result, name + "_into", make(own), ..., SUM)
    expect(lower, "exscan", ..., SUM, initial=own)
    expect(lower, "exscan_into", make(own), ..., SUM, initial=own)
    expect(at_root(all_.ravel(), []), "gather", root, make(own), ...)
    expect(at_root(joined, []), "gatherv", root, make(own[: counts[rank]]), ..., counts)
    expect(all_[root, block], "scatter", root, at_root(make(own), None), ...)
    expect(all_[root, uneven], "scatterv", root, make(own[: starts[-1]]), counts, ...)
    expect(all_.ravel(), "allgather", make(own), ...)
    expect(joined, "allgatherv", make(own[: counts[rank]]), ..., counts)
    expect(all_[:, block].ravel(), "alltoall", make(own), ...)
    received = [counts[rank]] * size
    expect(all_[:, uneven].ravel(), "alltoallv", make(own[: starts[-1]]), counts, ..., received)
    expect(all_.sum(0)[block], "reduce_scatter", make(own), ..., SUM)
    expect(all_.sum(0)[uneven], "reduce_scatterv", make(own[: starts[-1]]), counts, ..., SUM)


@processes(3)
def test_every_collective_blocking_or_not_and_strided_or_not(bsp):
    def blocking(name, *arguments):
        getattr(bsp, name)(*arguments)

    def started(name, *arguments):
        getattr(bsp, "start_" + name)(*arguments).wait()

    for n in [0, 3, 20_000]:
        for call in [blocking, started]:
            for make in [np.array, strided]:
                check_all(bsp, call, make, n)


@processes(3)
def test_operators_agree_with_numpy(bsp):
    functions = dict(SUM=np.add, PRODUCT=np.multiply, MIN=np.minimum, MAX=np.maximum)
    exact = dict(BIT_AND=np.bitwise_and, BIT_OR=np.bitwise_or, BIT_XOR=np.bitwise_xor)
    exact.update(LOGICAL_AND=np.logical_and, LOGICAL_OR=np.logical_or, LOGICAL_XOR=np.logical_xor)
    for code in "?bhilBHILefdFD":
        parts = [(data_of(rank, 40) % 5).astype(code) for rank in range(3)]
        for name, function in (functions | exact).items():
            own, operator = parts[bsp.rank].copy(), getattr(superstep, name)
            if (code in "efdFD" and name in exact) or (code in "FD" and name in ("MIN", "MAX")):
                with pytest.raises(TypeError, match=f"{name} is not defined for an array of"):
                    bsp.allreduce(own, operator)
            else:
                bsp.allreduce(own, operator)
                assert np.array_equal(own, functools.reduce(function, parts)), (code, name)


@processes(3)
def test_a_function_combines_in_rank_order(bsp):
    digits = np.array([(bsp.rank + 1, 10)] * 9, [("value", "i8"), ("scale", "i4")])

    def append(left, right):
        result = left.copy()
        result["value"] = left["value"] * right["scale"] + right["value"]
        result["scale"] *= right["scale"]
        return result

    bsp.start_allreduce(digits, append).wait()
    assert digits.tolist() == [(123, 1000)] * 9


@processes(2)
def test_any_layout_and_any_buffer(bsp):
    cube = np.arange(60.0).reshape(3, 4, 5)
    expected = cube.copy()
    expected[::2, 1:3, ::-2] *= 2
    bsp.allreduce(cube[::2, 1:3, ::-2], SUM)
    assert np.array_equal(cube, expected)

    matrix = np.asfortranarray(expected[0]) if bsp.rank == 0 else np.zeros((4, 5))
    bsp.bcast(0, matrix)
    bsp.allreduce_into(matrix, matrix, SUM)
    assert np.array_equal(matrix, 2 * expected[0])

    text, numbers, scalar = bytearray(2), array.array("d", [1.5]), np.array(3)
    bsp.bcast(0, b"hi" if bsp.rank == 0 else text)
    bsp.allreduce(numbers, SUM)
    bsp.allreduce(scalar, SUM)
    assert (numbers[0], scalar, text) == (3, 6, b"hi" if bsp.rank else b"\0\0")

    pair, day = (ctypes.c_int * 2)(1, 2), np.array([bsp.rank], "datetime64[D]")
    bsp.start_allreduce(pair, SUM).wait() if bsp.rank else bsp.allreduce(pair, SUM)
    bsp.bcast(1, day)
    assert (list(pair), str(day[0])) == ([2, 4], "1970-01-02")

    blocks = [np.zeros(1), np.zeros(4)[::2]]
    bsp.allgather(np.ones(bsp.rank + 1), blocks)
    assert [block.tolist() for block in blocks] == [[1], [1, 1]]


@processes(5)
def test_collectives_on_objects(bsp):
    rank, ranks = bsp.rank, range(bsp.size)
    for length in [0, 100, 5_000]:

        def value(source, to=0, length=length):
            return [(source, to, np.arange(length * (source + 1) // 2), "é" * length)]

        equal = np.testing.assert_equal
        equal(bsp.bcast_object(3, value(rank)), value(3))
        equal(bsp.gather_object(2, value(rank)), list(map(value, ranks)) if rank == 2 else None)
        equal(bsp.scatter_object(1, [value(rank, to) for to in ranks]), value(1, rank))
        equal(bsp.allgather_object(value(rank)), list(map(value, ranks)))
        for_each = [value(rank, to) for to in ranks]
        equal(bsp.alltoall_object(for_each), [value(source, rank) for source in ranks])
        joined = [value(source)[0] for source in ranks]
        equal(bsp.reduce_object(4, value(rank), SUM), joined if rank == 4 else None)
        equal(bsp.allreduce_object(value(rank), lambda left, right: left + right), joined)
        equal(bsp.scan_object(value(rank), SUM), joined[: rank + 1])
        equal(bsp.exscan_object(value(rank), SUM), joined[:rank] or None)
        equal(bsp.reduce_scatter_object(for_each, SUM), [value(it, rank)[0] for it in ranks])
    mixed = bsp.allgather_object(np.ones(3000) if rank % 2 else rank)
    assert mixed[2] == 2 and mixed[3].flags.aligned and mixed[3].flags.writeable
    assert bsp.allreduce_object(np.array([rank, -rank]), MAX).tolist() == [4, 0]


@processes(4)
def test_teams(bsp):
    half = bsp.split(bsp.rank % 2, -bsp.rank)
    assert half.allgather_object(bsp.rank) == [bsp.rank % 2 + 2, bsp.rank % 2]
    assert (bsp.local_team().size, bsp.local_rank, bsp.local_size) == (4, bsp.rank, 4)
    other = bsp.duplicate()
    other.send_object(other.next, 0, "other")
    bsp.send_object(bsp.next, 0, "own")
    assert (bsp.recv_object(), other.recv_object()) == ("own", "other")


@processes(1)
def test_bad_arguments_are_named(bsp):
    four, frozen = np.zeros(4), np.broadcast_to(1.0, 4)
    for error, text, name, *arguments in [
        (TypeError, "got list, but this call takes an array", "allreduce", [1], SUM),
        (TypeError, "array of Python objects", "bcast", 0, np.array([None])),
        (TypeError, "got str, but an operator", "allreduce", four, "sum"),
        (TypeError, "int64, but the output has float64", "allgather", np.arange(4), four),
        (ValueError, "read-only", "allreduce", frozen, SUM),
        (ValueError, "scalar", "allreduce", four.sum(), SUM),
        (
            TypeError,
            "'>d', but the output has '8s'",
            "allgather",
            four.astype(">d"),
            four.astype("S8"),
        ),
        (ValueError, "read-only", "recv_into", 0, 0, b"text"),
        (ValueError, r"\[1, 4\], but.*\[2, 2\]", "scan_into", four[None], np.eye(2), SUM),
        (ValueError, "output has 4", "allgather", four[:3].copy(), four),
        (ValueError, "no rank 1", "send", 1, 0, four),
        (ValueError, "root is 7", "bcast_object", 7, 1),
        (ValueError, "2 values for 1 ranks", "alltoall_object", [1, 2]),
    ]:
        with pytest.raises(error, match=text):
            getattr(bsp.duplicate(), name)(*arguments)
