"""Sends, receives and supersteps."""

import gc
import threading
import weakref

import numpy as np
import pytest

import superstep
from superstep.testing import processes


@processes(3)
def test_arrays_go_round_a_ring(bsp):
    for count in [0, 5, 1_000_000]:
        sent, received = np.arange(count) + bsp.rank, np.zeros((count, 2), int)
        request = bsp.start_send(bsp.next, 4, sent)
        envelope = bsp.recv_into(None, 4, received[:, 1])
        assert (envelope.source, envelope.tag, envelope.length) == (bsp.previous, 4, 8 * count)
        assert np.array_equal(received[:, 1], np.arange(count) + bsp.previous)
        assert request.wait() is None and request.is_finished()
    bsp.send(bsp.next, 9, b"text")
    while not (found := bsp.probe(tag=9)):
        pass
    assert bsp.recv() == (found, b"text")


@processes(3)
def test_objects_arrive_from_anyone_with_their_arrays(bsp):
    frozen = np.arange(5000.0)
    frozen.flags.writeable = False

    def value(rank):
        return dict(rank=rank, long=np.full((700, 700), rank).T, short=np.eye(2), frozen=frozen)

    if bsp.rank > 0:
        return bsp.send_object(0, bsp.rank, value(bsp.rank))
    for _ in range(2):
        envelope, received = bsp.recv_object(with_envelope=True)
        np.testing.assert_equal(received, value(envelope.source))
        assert received["long"].flags.writeable and not received["frozen"].flags.writeable


@processes(1)
def test_a_message_of_another_kind_is_named(bsp):
    for send, sent, text in [
        (bsp.send, np.zeros(2, np.int64), "an array of int64, but the array has the dtype float64"),
        (bsp.send, np.zeros(3), "3 elements, but the array has 2"),
        (bsp.send, np.zeros(2, ">f8"), "an array of another dtype"),
        (bsp.send, np.zeros(16, bool), "an array of bool"),
        (bsp.send_object, 1, "an object"),
    ]:
        send(0, 0, sent)
        with pytest.raises(superstep.MismatchError, match=text):
            bsp.recv_into(0, 0, np.zeros(2))
    bsp.send(0, 0, b"\x80")
    with pytest.raises(superstep.MismatchError, match="not an object"):
        bsp.recv_object()


@processes(1)
def test_an_array_is_neither_freed_nor_resized_under_a_call(bsp):
    array, text = np.zeros(4), bytearray(4)
    bsp.start_recv_into(0, 0, array)
    request = bsp.start_recv_into(0, 1, text)
    with pytest.raises(BufferError):
        text.extend(b"more")
    with pytest.raises(ValueError, match="resize"):
        array.resize(9)
    with pytest.raises(TimeoutError):
        request.wait(timeout=0.01)
    alive = weakref.ref(array)
    del array
    gc.collect()
    bsp.send(0, 0, np.ones(4))
    bsp.send(0, 1, b"text")
    request.wait()
    text.extend(b"more")
    assert (alive().tolist(), text) == ([1] * 4, b"textmore")
    bsp.start_barrier().wait()
    assert alive() is None


@processes(2)
def test_threads_run_while_one_waits(bsp):
    threading.Timer(0.05, bsp.send_object, (bsp.next, 0, "from a thread")).start()
    assert bsp.recv_object() == "from a thread"


@processes(3)
def test_puts_gets_and_queues_take_effect_at_the_sync(bsp):
    matrix = np.full((20_000, 2), bsp.rank)
    column, text, notes = bsp.register(matrix[:, 0]), bsp.register(bytearray(3)), bsp.queue()
    assert np.shares_memory(column.array, matrix)
    matrix[:4, 0] += np.arange(4) * 10
    data, fetched = np.array([100 + bsp.rank]), np.zeros(4, int)
    bsp.put(bsp.next, column, 1, data)
    data[0] = -1
    bsp.put(bsp.next, column, 10, np.full(19_990, 7), copy=False)
    bsp.put(0, text, bsp.rank, b"abc"[bsp.rank :][:1])
    ticket, letters = bsp.get(bsp.next, column, range(1, 3)), bsp.get(0, text, slice(2))
    bsp.get_into(bsp.previous, column, 2, fetched[::2])
    for note in ["first", np.ones(2000)]:
        bsp.enqueue(0, notes, note)
    with pytest.raises(ValueError, match="only after the sync"):
        bsp.redeem(ticket)
    bsp.sync()

    assert matrix[1].tolist() == [100 + bsp.previous, bsp.rank] and set(matrix[10:, 0]) == {7}
    assert bsp.redeem(ticket).tolist() == [bsp.next + 10, bsp.next + 20]
    assert bsp.redeem(letters) == b"\0\0"
    assert fetched.tolist() == [bsp.previous + 20, 0, bsp.previous + 30, 0]
    if bsp.rank == 0:
        expected = [(rank, note) for rank in range(3) for note in ["first", np.ones(2000)]]
        np.testing.assert_equal(bsp.messages(notes), expected)
        assert text.array == b"abc"
    with pytest.raises(TypeError, match="float64, but the area has int64"):
        bsp.put(0, column, 0, np.zeros(1))
    with pytest.raises(ValueError, match=r"test_messages.py:\d+: elements 2..4 are out of bounds"):
        bsp.put(0, text, 2, b"xy")
    bsp.deregister(text)
    bsp.sync()
    text.array.extend(b"free")
    assert (bsp.messages(notes), bsp.superstep) == ([], 2)


@processes(1)
def test_strided_areas_that_share_memory_lose_no_write(bsp):
    grid = np.zeros((3, 3))
    row, column, band = (bsp.register(part) for part in (grid[0], grid[:, 0], grid[:, :2]))
    fives = bsp.register(np.full(3, 5.0))
    bsp.put(0, row, 0, np.ones(2))
    bsp.put(0, column, 2, np.full(1, 2.0))
    bsp.put(0, band, 3, np.full(1, 3.0))
    bsp.get_into(0, fives, 0, grid[:, 1])
    bsp.get_into(0, fives, 0, grid[1, :1])
    bsp.sync()
    assert grid.tolist() == [[1, 1, 0], [5, 3, 0], [2, 5, 0]]
