"""Whole programs: how they start, fail and end."""

import json
import signal

import pytest

from superstep.testing import processes

FOUR = "bsprun -n 4 python job.py"
SIMULATED = "bsprun -platform switch:4,1MBps,1ms python job.py"


@pytest.mark.parametrize("command", ["python job.py", FOUR, SIMULATED])
@pytest.mark.parametrize("example", ["stencil.py 9 5", "kmeans.py 300"])
def test_the_examples_check_their_answers(jobs, command, example):
    name, arguments = example.split(" ", 1)
    ended = jobs.run(f"{command} {arguments}", jobs.example(name))
    assert ended.stdout.endswith(": correct\n") and ended.stderr == ""


@pytest.mark.parametrize("command", [FOUR, SIMULATED])
@pytest.mark.parametrize(
    "opening", ["with superstep.join() as bsp:", "if bsp := superstep.join():"]
)
@pytest.mark.parametrize("culprits", ["[2]", "range(4)"])
def test_an_exception_is_shown_once(jobs, command, opening, culprits):
    source = f"""
        import superstep
        def main():
            {opening}
                if bsp.rank in {culprits}:
                    1 / 0
                bsp.barrier()
        main()
    """
    stderr = jobs.run(command, source, status=1).stderr
    assert stderr.startswith("bsprun: rank ") and stderr.count("Traceback") == 1, stderr
    assert "line 7, in <module>" in stderr and "line 5, in main" in stderr
    assert stderr.endswith("ZeroDivisionError: division by zero\n")


def test_other_ends_of_a_program(jobs):
    start = "import sys, numpy, superstep\n"
    before = jobs.run(FOUR, start + "import missing", status=1).stderr
    assert before.count("No module named") == 1, before
    source = "import os, superstep\nos.environ['BSP_RANK'] == '3' and 1 / 0\nsuperstep.join()"
    assert jobs.run(FOUR, source, status=1).stderr.count("Traceback") == 1
    alone = jobs.run("python job.py", start + "with superstep.join(): 1 / 0", status=1).stderr
    assert alone.startswith("Traceback") and alone.count("ZeroDivisionError") == 1, alone
    jobs.run(FOUR, start + "with superstep.join(): sys.exit()")
    jobs.run(FOUR, start + "with superstep.join() as b: b.sync() if b.rank else sys.exit(3)", 3)
    jobs.run(FOUR, start + "b = superstep.join()\nb.recv() if b.rank else sys.exit(3)", status=3)
    source = start + "b = superstep.join()\nb.bcast(0, numpy.ones((3, 2) if b.rank else (2, 3)))"
    assert "float64 in the shape [3, 2]" in jobs.run(FOUR, source, status=1).stderr
    early = jobs.run(FOUR, start + "b = superstep.join()\nif b.rank: b.sync()", status=1).stderr
    assert "rank 0's program returned" in early and "Traceback" not in early, early
    source = start + "superstep.join().allreduce(numpy.ones(1), lambda left, right: 1 / 0)"
    assert jobs.run(FOUR, source, status=1).stderr.count("ZeroDivisionError") == 1
    source = start + "b = superstep.join()\nb.bcast(0, numpy.ones(2, 'fi'[b.rank % 2]))"
    mismatch = jobs.run(FOUR, source, status=1).stderr
    assert "bcast of 2 \N{MULTIPLICATION SIGN} int32 with root 0 at job.py:3" in mismatch, mismatch


@pytest.mark.parametrize("command", ["python job.py", FOUR, SIMULATED])
def test_a_deadlock_ends_the_job_beside_threads_that_are_not_pythons(jobs, command):
    source = """
        import ctypes, numpy, superstep
        libc = ctypes.CDLL(None)
        assert libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None) == 0
        superstep.join().recv_object(0, 7)
    """
    stderr = jobs.run(command, source, status=1).stderr
    assert stderr.count("deadlock: ") == 1 and "in recv_object at job.py:4:" in stderr, stderr


@processes(1)
def test_a_thread_or_a_timeout_is_no_deadlock(bsp):
    import threading

    threading.Timer(2.5, bsp.send_object, (0, 0, "late")).start()
    assert bsp.recv_object() == "late"
    request = bsp.start_recv_into(0, 1, bytearray(1))
    with pytest.raises(TimeoutError):
        request.wait(2.5)
    bsp.send(0, 1, b"!")


@pytest.mark.parametrize("command", ["python job.py", "bsprun -n 2 python job.py"])
def test_ctrl_c_interrupts_a_wait(jobs, command):
    source = """
        import superstep, threading
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        bsp = superstep.join()
        try:
            bsp.barrier()
            print("waiting", flush=True)
            bsp.recv_object()
        except KeyboardInterrupt:
            print("interrupted")
    """
    # A shell ignores the signal for what it runs in the background, and the job would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = jobs.start(command, source)
    ranks = 2 if "bsprun" in command else 1
    assert [process.stdout.readline() for _ in range(ranks)] == ["waiting\n"] * ranks
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "interrupted\n" * ranks


@pytest.mark.parametrize("flags", ["", "--transport tcp"])
def test_forked_children_neither_break_nor_hold_up_the_job(jobs, flags):
    source = """
        import multiprocessing, os, sys, time, superstep
        def use(_):
            try:
                bsp.barrier()
            except superstep.Error as error:
                return bsp.rank, "forked" in str(error)
        with superstep.join() as bsp:
            bsp.barrier()
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map(use, range(2)) == [(bsp.rank, True)] * 2
            if os.fork() == 0:
                sys.exit()
            os.wait()
            if os.fork() == 0:
                time.sleep(1000)
            print(bsp.allreduce_object(1, superstep.SUM))
    """
    ended = jobs.run(f"bsprun {flags} -n 2 python job.py", source)
    assert ended.stdout == "2\n2\n"


def test_a_profile_has_the_python_line(jobs):
    source = "import superstep\nbsp = superstep.join()\nbsp.label('io')\nbsp.barrier()"
    jobs.run("bsprun --profile profile.json -n 2 python job.py", source)
    events = json.loads((jobs.folder / "profile.json").read_text())["traceEvents"]
    barriers = [event["args"] for event in events if event["name"] == "barrier"]
    assert [(it["site"], it["label"]) for it in barriers] == [("job.py:4", "io")] * 2


@processes(2, platform="switch:2,1MBps,0s")
def test_time_on_a_simulated_network(bsp):
    bsp.compute(100)
    bsp.send(1, 0, bytes(3_000_000)) if bsp.rank == 0 else bsp.recv()
    request = bsp.start_recv_into(bsp.next, 1, bytearray(1))
    with pytest.raises(TimeoutError):
        request.wait(50)
    assert bsp.time() == pytest.approx(153, abs=0.01)
    bsp.send(bsp.next, 1, b"!")


def test_mpi4pys_wheel_runs_on_our_library(jobs):
    source = """
        from mpi4py import MPI
        print(MPI.Get_library_version().split()[0], MPI.COMM_WORLD.allreduce(1))
    """
    assert jobs.run(FOUR, source).stdout == "Superstep 4\n" * 4


def test_a_test_on_several_ranks_gets_fixtures_and_explains_a_failure(jobs):
    source = """
        import pytest
        from superstep.testing import processes
        class TestRanks:
            @pytest.mark.parametrize("limit", [3, 2])
            @processes(3)
            def test_below(self, bsp, limit, tmp_path):
                assert len(set(bsp.allgather_object(tmp_path))) == 1
                assert bsp.rank < limit
        @processes(2)
        def test_skipped(bsp):
            pytest.importorskip("missing")
    """
    stdout = jobs.run("python -m pytest -q job.py", source, status=1).stdout
    assert (
        "1 failed, 1 passed, 1 skipped" in stdout
        and "rank 2 on" in stdout
        and "assert 2 < 2" in stdout
    )


def test_the_stubs_are_true(jobs):
    (jobs.folder / "unlisted").write_text("superstep._native.__all__\n")
    jobs.run("python -m mypy.stubtest --allowlist unlisted superstep._native")
