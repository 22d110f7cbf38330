"""The decorators that compile kernels, and typed views of raw memory for use inside them."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Pointer = Any
"""A raw pointer in compiled code. It is indexed like an array, and has no length."""
Record = Any
"""A numpy record in compiled code: a view whose fields are attributes."""

widen = cast(Callable[[Any], int], np.int64)
"""A word as a signed 64-bit integer. Numba would make it unsigned, and a float once it meets a signed one."""

# Counting references to arrays costs kernels 2-4x, so it is off, and kernels cannot allocate arrays.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def part[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return _callee(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `part`, for a hot function that the compiler would otherwise leave as a call."""
    return _callee(function, forceinline=True)


def _callee[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    compiled = numba.njit(function, no_cpython_wrapper=True, **options, **_OPTIONS)
    # Numba would compile the function anew for each constant that is passed to it.
    template = compiled.get_call_template
    compiled.get_call_template = lambda given, named: template(
        tuple(map(numba.types.unliteral, given)), named
    )
    return cast(Function, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its machine code is cached on disk."""
    return _entry(function, _OPTIONS)


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, for a function that makes arrays."""
    return _entry(function, _OPTIONS | {"_nrt": True})


def _entry[Function: Callable[..., Any]](function: Function, options: dict[str, object]) -> Function:
    compiled = numba.njit(function, cache=True, nogil=True, **options)
    # Numba stamps a cache with the kernel's own file alone, and would miss a change to what it calls.
    compiled._cache._cache_file._source_stamp = _source_digest(function.__module__)
    return cast(Function, compiled)


@cache
def _source_digest(module: str) -> str:
    """A hash of a module's source and of all that it imports from `estimators` or its own package."""
    source = inspect.getsource(sys.modules[module])
    own = re.escape(module.rpartition(".")[0])
    imported = re.findall(rf"^from ((?:estimators|{own})\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(definition))


_integer_intrinsic: Callable[[Callable[..., Any]], Callable[..., int]] = _intrinsic


@_intrinsic
def pointer_to(_typing: Any, address: Any, scalar: Any) -> Any:
    """`pointer_to(address, np.uint16)`: the memory at an integer address, as items of that type."""
    result = numba.types.CPointer(scalar.dtype)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(numba.types.int64, scalar), generate


@_integer_intrinsic
def largest_item(_typing: Any, pointer: Any) -> Any:
    """The greatest value that the pointer's items can hold."""

    def generate(context: Any, _builder: Any, _signature: Any, _arguments: Any) -> Any:
        return context.get_constant(numba.types.int64, pointer.dtype.maxval)

    return numba.types.int64(pointer), generate


def record_view(layout: Callable[[np.dtype[Any]], np.dtype[Any]]) -> Callable[[Pointer, int], Record]:
    """Make `view(pointer, index)`: the record that starts at `pointer[index]`.

    `layout` gives the record's dtype from that of the pointer's items, so that one source serves narrow
    and wide fields.
    """

    def view(_typing: Any, pointer: Any, _index: Any) -> Any:
        result = numba.from_dtype(layout(np.dtype(str(pointer.dtype))))

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(builder.gep(arguments[0], [arguments[1]]), context.get_value_type(result))

        return result(pointer, numba.types.int64), generate

    return _intrinsic(view)


@_integer_intrinsic
def bit_length(_typing: Any, _value: Any) -> Any:
    """`int.bit_length` of a non-negative number."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(arguments[0], context.get_constant(numba.types.boolean, False))
        return builder.sub(context.get_constant(numba.types.int64, 64), zeros)

    return numba.types.int64(numba.types.int64), generate


AHEAD = 12
"""How many steps ahead a loop over scattered memory should ask for it, when each step is short."""


@_intrinsic
def prefetch(_typing: Any, _address: Any) -> Any:
    """Start to bring the memory at an integer address into the cache. Any address is safe."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        # For reading, to be kept in every level, as data.
        hints = [context.get_constant(numba.types.int32, hint) for hint in (0, 3, 1)]
        given = [builder.inttoptr(arguments[0], cgutils.voidptr_t), *hints]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in given])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), given)

    return numba.types.none(numba.types.int64), generate


@inlined
def prefetch_item(array: NDArray[Any], index: int) -> None:
    """Ask for the start of one item of an array."""
    prefetch(widen(array.ctypes.data) + index * array.strides[0])
