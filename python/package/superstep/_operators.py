"""What the native module needs of NumPy and of Python's operators."""

import operator
from collections.abc import Callable
from typing import Any


def _elementwise(name: str, plain: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`plain`, but for arrays, which get NumPy's function of that name."""

    def combine(left: Any, right: Any) -> Any:
        if not hasattr(left, "__array_ufunc__"):
            return plain(left, right)
        import numpy

        return getattr(numpy, name)(left, right)

    return combine


ON_OBJECTS: dict[str, Callable[[Any, Any], Any]] = {
    "SUM": operator.add,
    "PRODUCT": operator.mul,
    "MIN": _elementwise("fmin", min),
    "MAX": _elementwise("fmax", max),
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "LOGICAL_AND": _elementwise("logical_and", lambda left, right: bool(left and right)),
    "LOGICAL_OR": _elementwise("logical_or", lambda left, right: bool(left or right)),
    "LOGICAL_XOR": _elementwise("logical_xor", lambda left, right: bool(left) != bool(right)),
}


def on_bytes(function: Callable[[Any, Any], Any], like: Any) -> Callable[[bytes, bytes], bytes]:
    """`function` of two arrays with the dtype of `like`, as a function of their bytes."""
    import numpy

    dtype = numpy.asarray(memoryview(like)).dtype

    def combine(left: bytes, right: bytes) -> bytes:
        operands = [numpy.frombuffer(side, dtype) for side in (left, right)]
        result = numpy.asarray(function(*operands)).astype(dtype, casting="same_kind", copy=False)
        if result.shape != operands[0].shape:
            raise ValueError(f"it gave the shape {result.shape} for two of {operands[0].shape}")
        return result.tobytes()

    return combine


def empty_like(array: Any, count: int) -> Any:
    """Room for `count` elements: a NumPy array for one of those, and otherwise a `memoryview`."""
    if hasattr(array, "dtype"):
        import numpy

        return numpy.zeros(count, array.dtype)
    view: Any = memoryview(array)
    room: Any = memoryview(bytearray(max(count, 1) * view.itemsize))
    return room.cast(view.format.lstrip("@<=") or "B")[:count]
