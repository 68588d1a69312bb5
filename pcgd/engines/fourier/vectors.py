"""A vector of float32 for Numba's kernels, whose own vectoriser does not keep a tile of sums in registers.

Each lane is computed apart, so the number of lanes changes no result. Addresses are integers, and nothing checks them.
"""

from collections.abc import Callable
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

# A vector is two registers, so that each broadcast serves two multiplications. SUMS of them take half the registers.
LANES, SUMS = (32, 8) if torch.backends.cpu.get_cpu_capability() == "AVX512" else (16, 4)
_INDEX, _FLOAT = ir.IntType(32), ir.FloatType()
_FLOATS = ir.VectorType(_FLOAT, LANES)


class _Vector(types.Type):  # type: ignore[misc]
    pass


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR, _INT = _Vector(f"float32x{LANES}"), types.int64


def _operation(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function of (builder, *values), which emits the instructions, callable from a kernel."""

    def wrap(emit: Callable[..., Any]) -> Any:
        def typed() -> Any:
            return result(*arguments), lambda context, builder, signature, values: emit(builder, *values)

        by_count = {
            1: lambda _, a: typed(),
            2: lambda _, a, b: typed(),
            3: lambda _, a, b, c: typed(),
            4: lambda _, a, b, c, d: typed(),
        }
        return intrinsic(by_count[len(arguments)])

    return wrap


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(get_or_insert_function(builder.module, kind, name), values)


def _repeated(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INDEX, LANES)(None))


def _first(builder: Any, count: Any) -> Any:
    lanes = ir.VectorType(_INDEX, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", lanes, _repeated(builder, builder.trunc(count, _INDEX)))


def _pointer(builder: Any, address: Any, kind: Any = _FLOATS) -> Any:
    return builder.inttoptr(address, kind.as_pointer())


@_operation(_VECTOR, types.float32)
def splat(builder: Any, value: Any) -> Any:
    return _repeated(builder, value)


@_operation(_VECTOR, _INT)
def broadcast(builder: Any, address: Any) -> Any:
    return _repeated(builder, builder.load(_pointer(builder, address, _FLOAT)))


@_operation(_VECTOR, _INT)
def load_whole(builder: Any, address: Any) -> Any:
    return builder.load(_pointer(builder, address), align=4)


@_operation(_VECTOR, _INT, _INT)
def load_part(builder: Any, address: Any, count: Any) -> Any:
    arguments = _pointer(builder, address), _INDEX(4), _first(builder, count), _FLOATS(None)
    return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *arguments)


@_operation(types.void, _INT, _VECTOR)
def store_whole(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, _pointer(builder, address), align=4)


@_operation(types.void, _INT, _VECTOR, _INT)
def store_part(builder: Any, address: Any, vector: Any, count: Any) -> None:
    arguments = vector, _pointer(builder, address), _INDEX(4), _first(builder, count)
    _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *arguments)


@_operation(_VECTOR, _VECTOR, _VECTOR, _VECTOR)
def multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, a, b, total)


@_operation(_VECTOR, _VECTOR, _VECTOR, _VECTOR, _VECTOR)
def if_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """A NaN counts as greater."""
    return builder.select(builder.fcmp_unordered(">", a, b), then, otherwise)


@_operation(types.void, _INT)
def prefetch(builder: Any, address: Any) -> None:
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), _pointer(builder, address), _INDEX(0), _INDEX(2), _INDEX(1))
