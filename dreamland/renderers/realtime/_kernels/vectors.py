"""Numba types that live in the CPU's vector registers, and the few operations on them that the network needs.

One x86 instruction multiplies pairs of 16-bit values and adds both products to a sum, at twice the rate of float32.
Numba cannot be asked for it, so these operations are written in LLVM's terms. The sums are the same on every CPU. No
access is checked.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.codegen import get_host_cpu_features
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, models, register_model

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")

LANES = 16  # channels that are computed at once
TILE_PIXELS = 16 if "+avx512bw" in _FEATURES else 4  # as many as stay in registers

_INT16 = ir.IntType(16)
_INT32 = ir.IntType(32)
_VALUES = ir.VectorType(_INT16, LANES)
_PAIRS = ir.VectorType(_INT16, 2 * LANES)
_SUMS = ir.VectorType(_INT32, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)

Intrinsic: TypeAlias = tuple[Signature, Callable[..., ir.Value | None]]


class Pixel(types.Type):
    """The float32 values of `LANES` channels."""

    llvm_type = _FLOATS


class Tile(types.Type):
    """The int32 sums of `LANES` channels, for `TILE_PIXELS` neighbours in a row."""

    llvm_type = ir.ArrayType(_SUMS, TILE_PIXELS)


@register_model(Pixel)
@register_model(Tile)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: models.DataModel, kind: Pixel | Tile) -> None:
        super().__init__(manager, kind, kind.llvm_type)


_PIXEL = Pixel("Pixel")
_TILE = Tile("Tile")


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _pick(builder: ir.IRBuilder, vector: ir.Value, order: Sequence[int], second: ir.Value | None = None) -> ir.Value:
    """A vector of the elements that `order` numbers, counting on into `second`."""
    numbers = ir.Constant(ir.VectorType(_INT32, len(order)), list(order))
    return builder.shuffle_vector(vector, second or vector, numbers)


def _repeat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INT32(0))
    return _pick(builder, single, [0] * LANES)


def _address(context: BaseContext, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, at: ir.Value) -> ir.Value:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _load(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=2)


def _store_rounded(builder: ir.IRBuilder, address: ir.Value, floats: ir.Value) -> None:
    # Adding 1.5 × 2²³ leaves the nearest whole number in a float's lowest bits.
    shifted = builder.fadd(floats, ir.Constant(_FLOATS, [1.5 * 2**23] * LANES))
    values = builder.trunc(builder.bitcast(shifted, _SUMS), _VALUES)
    builder.store(values, builder.bitcast(address, _VALUES.as_pointer()), align=2)


def _multiply_add(builder: ir.IRBuilder, floats: ir.Value, factors: ir.Value, addends: ir.Value) -> ir.Value:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, floats, factors, addends)


def _add_products(builder: ir.IRBuilder, sums: ir.Value, weights: ir.Value, pair: ir.Value) -> ir.Value:
    """Add to each sum its two weights times the two 16-bit values in the 32 bits of `pair`."""
    values = builder.bitcast(_repeat(builder, pair), _PAIRS)
    if "+avx512vnni" in _FEATURES:
        # No sum can overflow. The saturating form is used because LLVM splits the plain one in two on Intel's CPUs.
        operands = [builder.bitcast(operand, _SUMS) for operand in (weights, values)]
        return _call(builder, "llvm.x86.avx512.vpdpwssds.512", _SUMS, sums, *operands)
    if "+avx512bw" in _FEATURES:
        return builder.add(sums, _call(builder, "llvm.x86.avx512.pmaddw.d.512", _SUMS, weights, values))
    if "+avx2" in _FEATURES:
        return builder.add(sums, _products_in_parts(builder, "llvm.x86.avx2.pmadd.wd", 8, weights, values))
    if "+sse2" in _FEATURES:
        return builder.add(sums, _products_in_parts(builder, "llvm.x86.sse2.pmadd.wd", 4, weights, values))
    for first in (0, 1):
        order = range(first, 2 * LANES, 2)
        operands = [builder.sext(_pick(builder, operand, order), _SUMS) for operand in (weights, values)]
        sums = builder.add(sums, builder.mul(*operands))
    return sums


def _products_in_parts(builder: ir.IRBuilder, name: str, lanes: int, weights: ir.Value, values: ir.Value) -> ir.Value:
    """Sum the products of pairs with an instruction that gives only `lanes` sums at a time."""
    part_type = ir.VectorType(_INT32, lanes)
    part_values = _pick(builder, values, range(2 * lanes))
    parts = []
    for first in range(0, 2 * LANES, 2 * lanes):
        part_weights = _pick(builder, weights, range(first, first + 2 * lanes))
        parts.append(_call(builder, name, part_type, part_weights, part_values))
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [_pick(builder, low, both, high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@intrinsic
def empty_tile(typing: Context) -> Intrinsic:
    """A tile of zeros."""
    return _TILE(), lambda context, builder, signature, arguments: context.get_constant_null(_TILE)


@intrinsic
def accumulate(
    typing: Context,
    tile: Tile,
    values: types.Array,
    at: types.Integer,
    step: types.Integer,
    weights: types.Array,
    weight_pair: types.Integer,
) -> Intrinsic:
    """The tile, plus two values of each pixel times `weights.reshape(-1, LANES, 2)[weight_pair]`.

    The first pixel's pair is at `values[at]`, and each other's lies `step` further on. Both arrays are flat int16.
    """

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> ir.Value:
        tile, values_array, at, step, weights_array, weight_pair = arguments
        weights_at = builder.mul(weight_pair, weight_pair.type(2 * LANES))
        pair_weights = _load(builder, _address(context, builder, weights, weights_array, weights_at), _PAIRS)
        address = _address(context, builder, values, values_array, at)
        for pixel in range(TILE_PIXELS):
            pair = _load(builder, address, _INT32)
            sums = _add_products(builder, builder.extract_value(tile, pixel), pair_weights, pair)
            tile = builder.insert_value(tile, sums, pixel)
            address = builder.gep(address, [step])
        return tile

    return _TILE(tile, values, types.int64, types.int64, weights, types.int64), emit


@intrinsic
def sum_and_difference(typing: Context, first: Tile, second: Tile) -> Intrinsic:
    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> ir.Value:
        tiles = []
        for operation in (builder.add, builder.sub):
            sums = [
                operation(*(builder.extract_value(tile, pixel) for tile in arguments)) for pixel in range(TILE_PIXELS)
            ]
            tiles.append(cgutils.pack_array(builder, sums))
        return context.make_tuple(builder, signature.return_type, tiles)

    return types.UniTuple(_TILE, 2)(first, second), emit


@intrinsic
def store_tile(
    typing: Context,
    tile: Tile,
    factors: types.Array,
    biases: types.Array,
    classes: types.Array,
    floor: types.Float,
    values: types.Array,
    at: types.Integer,
) -> Intrinsic:
    """Write `max(sum * factor + bias, floor)`, which must fit in int16, from `values[at]` on.

    `factors` is float32 (LANES,) and `biases` (classes, LANES). `classes` is uint8, and picks each pixel's biases. The
    pixels past its end are not written.
    """

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> None:
        tile, factors_array, biases_array, classes_array, floor, values_array, at = arguments
        count = context.make_array(classes)(context, builder, classes_array).nitems
        channel_factors = _load(builder, _address(context, builder, factors, factors_array, _INT32(0)), _FLOATS)
        floors = _repeat(builder, floor)
        address = _address(context, builder, values, values_array, at)
        for pixel in range(TILE_PIXELS):
            with builder.if_then(builder.icmp_signed(">", count, count.type(pixel)), likely=True):
                kind = builder.load(_address(context, builder, classes, classes_array, _INT32(pixel)))
                bias_at = builder.mul(builder.zext(kind, _INT32), _INT32(LANES))
                bias = _load(builder, _address(context, builder, biases, biases_array, bias_at), _FLOATS)
                sums = builder.sitofp(builder.extract_value(tile, pixel), _FLOATS)
                scaled = _multiply_add(builder, sums, channel_factors, bias)
                floored = builder.select(builder.fcmp_ordered(">", scaled, floors), scaled, floors)
                _store_rounded(builder, builder.gep(address, [_INT32(pixel * LANES)]), floored)

    return types.none(tile, factors, biases, classes, types.float32, values, types.int64), emit


@intrinsic
def load_pixel(typing: Context, row: types.Array, column: types.Integer) -> Intrinsic:
    """A pixel of a flat int16 row."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> ir.Value:
        row_array, column = arguments
        address = _address(context, builder, row, row_array, builder.mul(column, column.type(LANES)))
        return builder.sitofp(_load(builder, address, _VALUES), _FLOATS)

    return _PIXEL(row, types.int64), emit


@intrinsic
def store_pixel(typing: Context, row: types.Array, column: types.Integer, pixel: Pixel) -> Intrinsic:
    """Round a pixel into a flat int16 row."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> None:
        row_array, column, pixel = arguments
        address = _address(context, builder, row, row_array, builder.mul(column, column.type(LANES)))
        _store_rounded(builder, address, pixel)

    return types.none(row, types.int64, pixel), emit


@intrinsic
def mix(
    typing: Context, first: Pixel, first_share: types.Number, second: Pixel, second_share: types.Number
) -> Intrinsic:
    """`first * first_share + second * second_share`."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> ir.Value:
        first, first_share, second, second_share = arguments
        second_part = builder.fmul(second, _repeat(builder, second_share))
        return _multiply_add(builder, first, _repeat(builder, first_share), second_part)

    return _PIXEL(first, types.float32, second, types.float32), emit
