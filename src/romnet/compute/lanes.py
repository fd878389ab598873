"""Sixteen numbers as one value, for Numba.

Numba does not vectorise a loop that holds a Newton iteration or a table search. Written on
`Lanes`, such code reads like scalar code, and LLVM maps it onto the vector unit of any processor.
Plain numbers mix in and take the precision of the lanes. Arrays must be C-contiguous: `at`, `load`
and `store` address them by flat index, unchecked. A kernel imports all that it needs from here.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from romnet.compute.allocation import WIDTH, aligned, aligned_copy  # noqa: F401
from romnet.compute.compiler import INLINED, inlined, kernel  # noqa: F401

Vector = Any  # `Lanes` as a kernel sees it
intrinsic: Any = extending.intrinsic  # callers do not pass the first argument of such a function
_INT = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


# Comparisons give a full-width integer a lane, which has a layout in memory; single bits do not.
_MASK = Lanes(types.int32)


def _indices(values: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(_INT, len(values)), list(values))


def _widen(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    blank = context.get_value_type(wanted)(None)
    first = builder.insert_element(
        blank, context.cast(builder, value, given, wanted.dtype), _INT(0)
    )
    return builder.shuffle_vector(first, blank, _indices([0] * WIDTH))


def _binary(emit: Callable[..., Any], result: Lanes | None = None) -> Any:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        kind = a if isinstance(a, Lanes) else b

        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_widen(context, builder, *pair, kind) for pair in pairs))

        return (result or kind)(a, b), build

    return apply


def _operator(symbols: Sequence[Any], apply: Any) -> None:
    for symbol in symbols:

        @overload(symbol, jit_options={"forceinline": True})
        def implement(a, b):  # type: ignore[no-untyped-def]
            if isinstance(a, Lanes) or isinstance(b, Lanes):
                return lambda a, b: apply(a, b)


def _arithmetic(name: str) -> Any:
    return _binary(lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",)))


def _comparison(sign: str) -> Any:
    wide = ir.VectorType(_INT, WIDTH)
    return _binary(
        lambda builder, a, b: builder.sext(builder.fcmp_ordered(sign, a, b), wide), _MASK
    )


_operator((operator.add, operator.iadd), _arithmetic("fadd"))
_operator((operator.sub, operator.isub), _arithmetic("fsub"))
_operator((operator.mul, operator.imul), _arithmetic("fmul"))
_operator((operator.truediv,), _arithmetic("fdiv"))
_operator((operator.gt,), _comparison(">"))
_operator((operator.ge,), _comparison(">="))
_operator((operator.and_,), _binary(lambda builder, a, b: builder.and_(a, b)))

# Where either number is NaN, these give the second.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's built-in functions. `{}` in its name stands for the type of `result`."""
    suffix = f"v{WIDTH}{result.element.intrinsic_name}" if "{}" in name else ""
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name.format(suffix)}")
    return builder.call(function, values)


def _unary(emit: Callable[[Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, a: Any) -> Any:
        return a(a), lambda context, builder, signature, values: emit(builder, values[0])

    return apply


sqrt = _unary(lambda builder, a: call_llvm(builder, "sqrt.{}", a.type, a))
floor = _unary(lambda builder, a: call_llvm(builder, "floor.{}", a.type, a))
absolute = _unary(lambda builder, a: call_llvm(builder, "fabs.{}", a.type, a))


def shuffler(*pattern: int) -> Any:
    """A function that rearranges lanes: lane k of its result is lane `pattern[k]`, the rest 0."""
    order = _indices([*pattern, *[WIDTH] * (WIDTH - len(pattern))])
    return _unary(lambda builder, a: builder.shuffle_vector(a, a.type(None), order))


def _bit_layout(value: Any) -> tuple[Any, int, int]:
    """The integer type of the same size, the bits of the fraction and the exponent's bias."""
    size, fraction, bias = (32, 23, 127) if value.type.element == ir.FloatType() else (64, 52, 1023)
    return ir.VectorType(ir.IntType(size), WIDTH), fraction, bias


@_unary
def _power_of_two(builder: Any, whole: Any) -> Any:
    bits, fraction, bias = _bit_layout(whole)
    exponent = builder.sext(builder.fptosi(whole, ir.VectorType(_INT, WIDTH)), bits)
    biased = builder.add(exponent, bits([bias] * WIDTH))
    return builder.bitcast(builder.shl(biased, bits([fraction] * WIDTH)), whole.type)


@_unary
def _exponent(builder: Any, value: Any) -> Any:
    bits, fraction, bias = _bit_layout(value)
    biased = builder.lshr(builder.bitcast(value, bits), bits([fraction] * WIDTH))
    return builder.sitofp(builder.sub(biased, bits([bias] * WIDTH)), value.type)


@intrinsic
def is_double(_: Any, a: Any) -> Any:
    answer = a.dtype == types.float64
    return types.boolean(a), lambda context, *_: context.get_constant(types.boolean, answer)


@intrinsic
def like(_: Any, model: Any, number: Any) -> Any:
    """`number` in every lane, in the precision of an array or of other lanes."""
    kind = Lanes(model.dtype)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[1], number, kind)

    return kind(model, number), build


def _bits(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, mask.type(None))


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    kind = a if isinstance(a, Lanes) else b

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = _widen(context, builder, values[1], a, kind)
        other = _widen(context, builder, values[2], b, kind)
        return builder.select(_bits(builder, values[0]), chosen, other)

    return kind(mask, a, b), build


@intrinsic
def some(_: Any, mask: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packed = builder.bitcast(_bits(builder, values[0]), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", packed, packed.type(0))

    return types.boolean(mask), build


@intrinsic
def lane(_: Any, a: Any, index: Any) -> Any:
    return a.dtype(a, index), lambda context, builder, _, values: builder.extract_element(*values)


def _address(context: Any, builder: Any, array: Any, value: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array)(context, builder, value).data, [index])


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values))

    return array.dtype(array, types.intp), build


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]))

    return types.void(array, types.intp, array.dtype), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of an entry, which need not exist."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), place, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), build


def loader(count: int) -> Any:
    """A function that reads `count` consecutive numbers into the first lanes."""

    @intrinsic
    def read(_: Any, array: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            start = _address(context, builder, array, *values)
            kind = ir.VectorType(context.get_value_type(array.dtype), count)
            part = builder.load(builder.bitcast(start, kind.as_pointer()), align=4, typ=kind)
            return builder.shuffle_vector(part, part, _indices([k % count for k in range(WIDTH)]))

        return Lanes(array.dtype)(array, types.intp), build

    return read


def storer(count: int) -> Any:
    """A function that writes the first `count` lanes, in the precision of the array."""

    @intrinsic
    def write(_: Any, array: Any, index: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
            start = _address(context, builder, array, *values[:2])
            part = builder.shuffle_vector(values[2], values[2], _indices(range(count)))
            kind = ir.VectorType(context.get_value_type(array.dtype), count)
            if kind != part.type:
                part = builder.fptrunc(part, kind)
            builder.store(part, builder.bitcast(start, kind.as_pointer()), align=4)

        return types.void(array, types.intp, value), build

    return write


load = loader(WIDTH)
store = storer(WIDTH)


@intrinsic
def gather(_: Any, array: Any, start: Any, offsets: Any) -> Any:
    """array[start + offsets], for lanes that hold whole numbers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, array, *values[:2])
        whole = builder.fptosi(values[2], ir.VectorType(_INT, WIDTH))
        result = values[2]
        for k in map(_INT, range(WIDTH)):
            number = builder.load(builder.gep(first, [builder.extract_element(whole, k)]))
            result = builder.insert_element(result, number, k)
        return result

    return offsets(array, types.intp, offsets), build


_LN2 = 0.6931471805599453


@inlined
def exp(x: Vector) -> Vector:
    """To the rounding of its precision, for x within +-80; constant beyond."""
    x = minimum(maximum(x, -80.0), 80.0)
    whole = floor(x * (1 / _LN2) + 0.5)
    rest = x - whole * _LN2
    series = like(x, 1.0)
    for term in range(12 if is_double(x) else 6, 0, -1):
        series = series * (rest * (1 / term)) + 1.0
    return series * _power_of_two(whole)


@inlined
def log(x: Vector) -> Vector:
    """For positive x = 2^n f, as n log 2 + 2 artanh((f - 1) / (f + 1))."""
    whole = _exponent(x * 2**0.5)
    fraction = x * _power_of_two(0.0 - whole)
    z = (fraction - 1.0) / (fraction + 1.0)
    series = like(x, 0.0)
    for term in range(19 if is_double(x) else 9, 0, -2):
        series = series * (z * z) + 2 / term
    return series * z + whole * _LN2
