"""Tests on several ranks.

@superstep.testing.processes(4)
def test_sum(bsp):
    assert bsp.allreduce_object(1, superstep.SUM) == 4
"""

import functools
import importlib.metadata
import inspect
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

__all__ = ["processes"]


def processes(
    ranks: int, *, timeout: float = 60, platform: str | None = None
) -> Callable[[Callable[..., object]], Callable[..., None]]:
    """Makes a test run on `ranks` processes of this machine, each with its team as `bsp`.

    The test's other arguments, such as fixtures and parameters, are pickled. It fails with the
    first failure of any rank, with a deadlock, or after `timeout` seconds. With a `platform`, as
    for `bsprun -platform`, the network is simulated.
    """

    def decorate(test: Callable[..., object]) -> Callable[..., None]:
        signature = inspect.signature(test)
        if "bsp" not in signature.parameters:
            raise TypeError(f"{test.__qualname__} needs an argument named bsp")
        if "<locals>" in test.__qualname__:
            raise TypeError(f"{test.__qualname__} is within a function, where no rank can find it")
        kinds = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if any(is_kind(test) for is_kind in kinds):
            raise TypeError(f"{test.__qualname__} must be a plain function, or it would not run")
        others = [it for it in signature.parameters.values() if it.name != "bsp"]
        outer = signature.replace(parameters=others)

        @functools.wraps(test)
        def run(*arguments: Any, **named: Any) -> None:
            __tracebackhide__ = True
            flags = ["-n", str(ranks), "--timeout", f"{timeout}s"]
            flags += ["-platform", platform] if platform else ["--loopback"]
            failure = _launch(flags, test, dict(outer.bind(*arguments, **named).arguments))
            if failure is not None and ": raised Skipped\n" in failure:
                sys.modules["pytest"].skip(failure.rpartition("Skipped: ")[2].strip())
            if failure is not None:
                raise AssertionError(failure)

        vars(run).update(__signature__=outer, _on_each_rank=test)
        return run

    return decorate


def _launch(flags: list[str], test: Callable[..., object], arguments: dict[str, Any]) -> str | None:
    """Gives what the job has written to stderr, if it fails."""
    place = (sys.path, test.__module__, inspect.getfile(inspect.unwrap(test)), test.__qualname__)
    with tempfile.NamedTemporaryFile() as file:
        # The arguments come second, since they may need the test's module.
        pickle.dump((*place, "pytest" in sys.modules), file)
        pickle.dump(arguments, file)
        file.flush()
        command = [_bsprun(), *flags, sys.executable, "-Pm", "superstep._test_rank", file.name]
        ended = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    sys.stdout.write(ended.stdout)
    if ended.returncode != 0:
        return ended.stderr
    sys.stderr.write(ended.stderr)
    return None


@functools.cache
def _bsprun() -> str:
    """That of this package, which need not be on PATH."""
    files = importlib.metadata.files("superstep") or []
    return next((os.fspath(file.locate()) for file in files if file.name == "bsprun"), "bsprun")
