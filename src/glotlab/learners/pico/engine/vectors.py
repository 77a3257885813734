"""A type for Numba that holds one of the processor's vectors of float32, and the operations on it.

Numba vectorises a plain loop only when it can prove that safe, and never an exponential. With this type the kernels
spell out their vector operations, and LLVM finds the instructions for any processor. Nothing here lets the compiler
reorder arithmetic, so a kernel always rounds the same way on one machine.

In a kernel, vectors take `+`, `-`, `*` and `/`, and a number stands for a vector that repeats it. The functions that
are marked `@operation` write LLVM code: a kernel calls them without their first argument.
"""

import ctypes
import math
import operator
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils, types
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import NDArray

from glotlab.arrays import Numbers
from glotlab.kernel_cache import CPU_FEATURES, cached_njit

Matrix = NDArray[np.float32]
Value = Any  # A value in LLVM's code.

LANES = 16 if "+avx512f" in CPU_FEATURES else 8 if "+avx" in CPU_FEATURES else 4
REGISTERS = 32 if LANES == 16 or platform.machine().lower() in ("arm64", "aarch64") else 16
CACHE_LINE = 16  # In floats.
EXP_RANGE = 50.0  # Below its negative, `exp` gives zero, since numbers close to underflow are slow on many processors.

FLOAT, INDEX, INT32 = ir.FloatType(), ir.IntType(64), ir.IntType(32)
FLOATS, INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)
ARGUMENT_TYPES = {
    Matrix: types.float32[:, :],
    Numbers: types.intp[::1],
    int: types.intp,
    float: types.float32,
    bool: types.boolean,
}

# An edit to any file of the engine compiles all kernels again.
SOURCES = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))


class _KernelCache(caching.FunctionCache):
    """Numba's own cache first imports all of its compiler and SciPy, which would double the time to start a worker."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function for the types in its annotations. It cannot allocate, and checks no index."""
    arguments = tuple(ARGUMENT_TYPES[kind] for name, kind in function.__annotations__.items() if name != "return")
    njit = cached_njit(SOURCES, _KernelCache, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
    compiled = njit(function)
    compiled.compile(arguments)
    compiled.disable_compile()
    return cast("Callable[..., Any]", compiled)


def empty(rows: int, columns: int) -> Matrix:
    """A matrix whose rows start on cache lines, as a vector that straddles two takes twice as long to load.

    A row takes an odd number of lines, so that the entries of a column do not compete for one place in the cache.
    """
    stride = (-(-columns // CACHE_LINE) | 1) * CACHE_LINE
    memory = np.empty(rows * stride + CACHE_LINE, np.float32)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # `memory.ctypes` is slower.
    return np.ndarray((rows, columns), np.float32, memory, -address % (4 * CACHE_LINE), (4 * stride, 4))


def _stack_matrix(typing_context: Any, rows: Any, columns: Any) -> Any:
    """A kernel's own working space, of a constant size."""
    kind, height, width = types.float32[:, ::1], rows.literal_value, columns.literal_value

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        memory = cgutils.alloca_once(builder, FLOAT, height * width)
        memory.align = 4 * CACHE_LINE
        matrix = context.make_array(kind)(context, builder)
        shape, strides = [INDEX(height), INDEX(width)], [INDEX(4 * width), INDEX(4)]
        context.populate_array(matrix, data=memory, shape=shape, strides=strides, itemsize=4, meminfo=None)
        return matrix._getvalue()

    return kind(rows, columns), write


stack_matrix: Callable[..., Matrix] = intrinsic(prefer_literal=True)(_stack_matrix)


class VectorType(types.Type):
    """Numba's name for `FLOATS`."""


VECTOR = VectorType("Vector")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


class MatrixValue(NamedTuple):
    """A matrix as an operation sees it."""

    data: Value
    shape: list[Value]
    strides: list[Value]  # In bytes.

    def address(self, builder: Any, row: Value, column: Value) -> Value:
        offset = builder.add(builder.mul(row, self.strides[0]), builder.mul(column, self.strides[1]))
        return builder.gep(builder.bitcast(self.data, cgutils.voidptr_t), [offset])

    def entry(self, builder: Any, row: Value, column: Value) -> Value:
        return builder.load(builder.bitcast(self.address(builder, row, column), FLOAT.as_pointer()))

    def vector_address(self, builder: Any, row: Value, column: Value) -> Value:
        """Vectors are read and written only where a row's entries are next to each other."""
        address = self._replace(strides=[self.strides[0], INDEX(4)]).address(builder, row, column)
        return builder.bitcast(address, FLOATS.as_pointer())


def operation(result: Any) -> Callable[[Callable[..., Value]], Callable[..., Any]]:
    """Let kernels call a function that writes LLVM code for a result of this type."""

    def register(write: Callable[..., Value]) -> Callable[..., Any]:
        _declare(write, lambda arguments: result)
        lower_builtin(write, types.VarArg(types.Any))(_lowering(write))
        return write

    return register


def _declare(function: Callable[..., Any], result_of: Callable[[Any], Any]) -> None:
    """Tell Numba the type of a call's result. `result_of` gives None for arguments that are not ours to handle."""

    class Template(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return (result := result_of(arguments)) and result(*arguments)

    templates.infer_global(function, types.Function(Template))


def _lowering(write: Callable[..., Value], integers: Any = types.int64) -> Callable[..., Value]:
    """Hand `write` its arrays as `MatrixValue`, its integers in the given type, and its floats as vectors."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        def convert(kind: Any, value: Value) -> Value:
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, value)
                return MatrixValue(
                    array.data, *(cgutils.unpack_tuple(builder, x) for x in (array.shape, array.strides))
                )
            if isinstance(kind, types.Number):
                value = context.cast(
                    builder, value, kind, integers if isinstance(kind, types.Integer) else types.float32
                )
            return repeat(builder, value) if value.type == FLOAT else value

        result = write(builder, *map(convert, signature.args, values))
        return context.get_dummy_value() if result is None else result

    return lower


def _define_operator(symbol: Callable[..., Any], write: Callable[..., Value]) -> None:
    _declare(symbol, lambda arguments: VECTOR if VECTOR in arguments else None)
    for kinds in (VECTOR, VECTOR), (VECTOR, types.Number), (types.Number, VECTOR):
        lower_builtin(symbol, *kinds)(_lowering(write, integers=types.float32))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Value) -> Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def repeat(builder: Any, number: Value) -> Value:
    first = builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, INT32(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def constant(number: float) -> Value:
    return FLOATS([float(np.float32(number))] * LANES)


@operation(VECTOR)
def full(builder: Any, number: Value) -> Value:
    """A vector that repeats a float."""
    return number


@operation(VECTOR)
def load_whole(builder: Any, matrix: MatrixValue, row: Value, column: Value) -> Value:
    """`load`, where the row is known not to end within the vector."""
    return builder.load(matrix.vector_address(builder, row, column), align=4)


@operation(types.none)
def store_whole(builder: Any, matrix: MatrixValue, row: Value, column: Value, x: Value) -> None:
    builder.store(x, matrix.vector_address(builder, row, column), align=4)


@operation(VECTOR)
def load(builder: Any, matrix: MatrixValue, row: Value, column: Value) -> Value:
    """`matrix[row, column : column + LANES]`, with zeros past the end of the row."""
    result, left = cgutils.alloca_once(builder, FLOATS), builder.sub(matrix.shape[1], column)
    with builder.if_else(builder.icmp_signed(">=", left, INDEX(LANES)), likely=True) as (whole, part):
        with whole:
            builder.store(load_whole(builder, matrix, row, column), result)
        with part:
            arguments = matrix.vector_address(builder, row, column), INT32(4), _first(builder, left), constant(0)
            builder.store(call_llvm(builder, f"masked.load.v{LANES}f32.p0", FLOATS, *arguments), result)
    return builder.load(result)


@operation(types.none)
def store(builder: Any, matrix: MatrixValue, row: Value, column: Value, x: Value) -> None:
    """Write as much of the vector as the row has room for."""
    left = builder.sub(matrix.shape[1], column)
    with builder.if_else(builder.icmp_signed(">=", left, INDEX(LANES)), likely=True) as (whole, part):
        with whole:
            store_whole(builder, matrix, row, column, x)
        with part:
            arguments = x, matrix.vector_address(builder, row, column), INT32(4), _first(builder, left)
            call_llvm(builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), *arguments)


def _first(builder: Any, count: Value) -> Value:
    """A mask of the first lanes."""
    return builder.icmp_signed("<", INTEGERS(list(range(LANES))), repeat(builder, builder.trunc(count, INT32)))


@operation(VECTOR)
def fill_first(builder: Any, x: Value, count: Value, filling: Value) -> Value:
    """The vector, with the filling in its first `count` lanes."""
    return builder.select(_first(builder, count), filling, x)


@operation(VECTOR)
def multiply_add(builder: Any, a: Value, b: Value, c: Value) -> Value:
    """`a * b + c`, in one instruction where the processor has it."""
    return call_llvm(builder, f"fmuladd.v{LANES}f32", FLOATS, a, b, c)


@operation(VECTOR)
def maximum(builder: Any, a: Value, b: Value) -> Value:
    """It is `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@operation(VECTOR)
def sqrt(builder: Any, x: Value) -> Value:
    return call_llvm(builder, f"sqrt.v{LANES}f32", FLOATS, x)


@operation(types.float32)
def lane_sum(builder: Any, x: Value) -> Value:
    distance = LANES
    while distance := distance // 2:
        x = builder.fadd(x, builder.shuffle_vector(x, x, INTEGERS([lane ^ distance for lane in range(LANES)])))
    return builder.extract_element(x, INT32(0))


@operation(VECTOR)
def exp(builder: Any, x: Value) -> Value:
    """Within `EXP_RANGE`, this is right to three units in the last place. Above it, it grows no further.

    It splits x into n log 2 + r, and multiplies 2ⁿ, which is made from n's bits, by the Taylor series of the small r.
    """
    x = builder.select(builder.fcmp_ordered("<", constant(EXP_RANGE), x), constant(EXP_RANGE), x)
    # Adding so large a number rounds to an integer, and leaves n + 127, the exponent field of 2ⁿ, in the lowest bits.
    shift = constant(1.5 * 2**23 + 127)
    shifted = multiply_add(builder, x, constant(1 / math.log(2)), shift)
    n, r = builder.fsub(shifted, shift), x
    coarse = round(math.log(2) * 512) / 512  # It has so few bits that its product with n is exact.
    for part in coarse, math.log(2) - coarse:
        r = multiply_add(builder, n, constant(-part), r)
    # The terms are taken in pairs, which do not wait for each other.
    series, square = constant(1 / math.factorial(6)), builder.fmul(r, r)
    for power in 4, 2, 0:
        pair = multiply_add(builder, r, constant(1 / math.factorial(power + 1)), constant(1 / math.factorial(power)))
        series = multiply_add(builder, series, square, pair)
    two_to_n = builder.bitcast(builder.shl(builder.bitcast(shifted, INTEGERS), INTEGERS([23] * LANES)), FLOATS)
    negligible = builder.fcmp_ordered("<", x, constant(-EXP_RANGE))
    return builder.select(negligible, constant(0), builder.fmul(series, two_to_n))
