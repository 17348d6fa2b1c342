"""Joining the job, and leaving it however the program ends."""

import atexit
import contextlib
import os
import sys
import traceback
from types import TracebackType

from . import _native
from ._native import Bsp

_world: Bsp | None = None
_process = os.getpid()
_has_failed = False
_launcher_reports = False


def join() -> Bsp:
    """Waits until all ranks have joined, and gives the team of them all.

    The rank leaves the job at the end of a `with` block, or else when the program ends.
    Later calls give the same team.
    """
    global _world, _process
    if _world is None:
        _world, _process = _native.join(), os.getpid()
        _watch_exceptions()
        atexit.register(_finish_at_exit, _world)
    return _world


def leave(team: Bsp, exception: BaseException | None) -> None:
    """Ends a `with` block."""
    if os.getpid() != _process:
        return
    if exception is None or (isinstance(exception, SystemExit) and not exception.code):
        team.finish()
    elif team is _world:
        _fail(exception)


def _fail(exception: BaseException) -> None:
    global _has_failed, _launcher_reports
    if _has_failed or os.getpid() != _process:
        return
    _has_failed = True
    _flush()
    if not isinstance(exception, SystemExit):
        status = 130 if isinstance(exception, KeyboardInterrupt) else 1
        _launcher_reports = _native.fail(_describe(exception), status)
    elif isinstance(exception.code, int):
        _native.fail(f"exited with status {exception.code}", exception.code % 256 or 1)
    else:
        _native.fail(f"exited with the message {exception.code}", 1)


def _describe(exception: BaseException) -> str:
    """The traceback, with the frames that the exception has yet to leave."""
    report = traceback.TracebackException.from_exception(exception)
    outer = exception.__traceback__ and exception.__traceback__.tb_frame.f_back
    if outer:
        report.stack[:0] = traceback.extract_stack(outer)
    return f"raised {type(exception).__name__}\n{''.join(report.format()).rstrip()}"


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


_earlier_hook = None


def _watch_exceptions() -> None:
    global _earlier_hook
    if _earlier_hook is None:
        _earlier_hook, sys.excepthook = sys.excepthook, _on_exception


def _on_exception(
    kind: type[BaseException], exception: BaseException, frames: TracebackType | None
) -> None:
    _fail(exception)
    if _earlier_hook and not (_launcher_reports and os.getpid() == _process):
        _earlier_hook(kind, exception, frames)


def _finish_at_exit(world: Bsp) -> None:
    if not _has_failed and os.getpid() == _process:
        world._finish_at_exit()


os.register_at_fork(after_in_child=_native.leave_to_parent)
# So that a mistake which all ranks make before they join is shown once too.
if "BSP_RANK" in os.environ:
    _watch_exceptions()
