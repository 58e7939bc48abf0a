"""A Numba type for sixteen values that are computed at once, in the CPU's vector registers.

Shading code is written once, with `where` in place of branches. On a GPU each thread runs it on plain numbers; on a CPU
it runs on `Lanes`, a tile of 4×4 pixels. LLVM maps the lanes to whatever vector unit there is.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

WIDTH = 16
_INDEX = ir.IntType(32)
_ELEMENTS = {types.boolean: ir.IntType(1), types.int32: _INDEX, types.float32: ir.FloatType()}  # narrowest first


class Lanes(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        self.vector = ir.VectorType(_ELEMENTS[element], WIDTH)
        super().__init__(f"Lanes({element})")

    def unify(self, context: Any, other: types.Type) -> "Lanes | None":
        return common(self, other)


BOOLS, INTS, FLOATS = (Lanes(element) for element in _ELEMENTS)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


def common(*kinds: types.Type) -> Lanes | None:
    """The lanes that hold values of all these types, if one of them is lanes and the rest are numbers."""
    elements = [kind.element if isinstance(kind, Lanes) else kind for kind in kinds]
    if elements == list(kinds) or not all(isinstance(e, types.Number | types.Boolean) for e in elements):
        return None
    if any(isinstance(element, types.Float) for element in elements):
        return FLOATS
    return INTS if any(isinstance(element, types.Integer) for element in elements) else BOOLS


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _splat(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    return _shuffle(builder, builder.insert_element(blank, value, _INDEX(0)), blank, [0] * WIDTH)


@lower_cast(types.Number, Lanes)
@lower_cast(types.IntegerLiteral, Lanes)
@lower_cast(types.Boolean, Lanes)
@lower_cast(types.BooleanLiteral, Lanes)
@lower_cast(Lanes, Lanes)
def _cast(context: Any, builder: Any, source: types.Type, target: Lanes, value: Any) -> Any:
    if not isinstance(source, Lanes):
        element = context.cast(builder, value, source, target.element)
        return _splat(builder, element)
    if source == target:
        return value
    if source == BOOLS:
        return (builder.zext if target == INTS else builder.uitofp)(value, target.vector)
    return (builder.sitofp if target == FLOATS else builder.fptosi)(value, target.vector)


def _llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [v.type for v in values]), name)
    return builder.call(function, values)


def _define(
    function: Any, arity: int, emit: Callable[..., Any], result: Lanes | None = None, floats: bool = False
) -> None:
    """Let `function` take lanes. Its arguments are brought to one kind of lanes and passed to `emit`."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: tuple, keywords: dict) -> Any:
            kind = common(*args) if len(args) == arity and not keywords else None
            return kind and signature(result or (FLOATS if floats else kind), *[FLOATS if floats else kind] * arity)

    infer_global(function, types.Function(Template))

    @lower_builtin(function, *[Lanes] * arity)
    def lower(context: Any, builder: Any, sig: Any, values: list) -> Any:
        return emit(builder, sig.args[0] == FLOATS, *values)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: getattr(builder, "f" * real + name)(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: (builder.fcmp_ordered if real else builder.icmp_signed)(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: builder.select(_comparison(symbol)(builder, real, a, b), a, b)


def _unary(name: str) -> Callable[..., Any]:
    return lambda builder, real, a: _llvm(builder, f"llvm.{name}.v{WIDTH}f32", a.type, a)


for _name, _instruction in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), 2, _arithmetic(_instruction), floats=_name == "truediv")
for _name, _instruction in {"and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl", "rshift": "ashr"}.items():
    _define(getattr(operator, _name), 2, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), 2, _comparison(_symbol), BOOLS)
_define(min, 2, _extreme("<"))
_define(max, 2, _extreme(">"))
_define(abs, 1, _unary("fabs"), floats=True)
_define(math.sqrt, 1, _unary("sqrt"), floats=True)
_define(operator.neg, 1, lambda builder, real, a: builder.fneg(a), floats=True)


def _address(context: Any, builder: Any, kind: types.Array, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _read(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=4)


def _write(builder: Any, value: Any, address: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


@intrinsic
def numbers(typing: Any) -> tuple:
    """0, 1, ... 15."""
    return INTS(), lambda context, builder, sig, values: ir.Constant(INTS.vector, list(range(WIDTH)))


@intrinsic
def select(typing: Any, mask: types.Type, a: types.Type, b: types.Type) -> tuple:
    kind: Any = common(mask, a, b)
    return kind(BOOLS, kind, kind), lambda context, builder, sig, values: builder.select(*values)


@intrinsic
def truncate(typing: Any, value: Lanes) -> tuple:
    return INTS(value), lambda context, builder, sig, values: _cast(context, builder, value, INTS, values[0])


@intrinsic
def round_down(typing: Any, value: Lanes) -> tuple:
    return FLOATS(FLOATS), lambda context, builder, sig, values: _unary("floor")(builder, True, values[0])


@intrinsic
def float_bits(typing: Any, value: Lanes) -> tuple:
    return INTS(FLOATS), lambda context, builder, sig, values: builder.bitcast(values[0], INTS.vector)


@intrinsic
def bits(typing: Any, mask: Lanes) -> tuple:
    """A mask as an integer, with lane 0 lowest."""

    def emit(context: Any, builder: Any, sig: Any, values: list) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(BOOLS), emit


@intrinsic
def lane(typing: Any, value: Lanes, number: types.Integer) -> tuple:
    return value.element(value, types.int64), lambda context, builder, sig, values: builder.extract_element(*values)


@intrinsic
def load(typing: Any, array: types.Array, offset: types.Integer) -> tuple:
    """Sixteen neighbours from a contiguous array, taken as flat. Like every access here, it is unchecked."""
    kind = Lanes(array.dtype)

    def emit(context: Any, builder: Any, sig: Any, values: list) -> Any:
        return _read(builder, _address(context, builder, array, *values), kind.vector)

    return kind(array, types.int64), emit


@intrinsic
def store(typing: Any, array: types.Array, offset: types.Integer, value: types.Type) -> tuple:
    def emit(context: Any, builder: Any, sig: Any, values: list) -> None:
        lanes = _cast(context, builder, value, Lanes(array.dtype), values[2])
        _write(builder, lanes, _address(context, builder, array, *values[:2]))

    return types.none(array, types.int64, value), emit


@intrinsic
def store_tile(
    typing: Any, array: types.Array, offset: types.Integer, stride: types.Integer, value: types.Type
) -> tuple:
    """Write lanes as four rows of four, `stride` apart."""

    def emit(context: Any, builder: Any, sig: Any, values: list) -> None:
        lanes, address = (
            _cast(context, builder, value, Lanes(array.dtype), values[3]),
            _address(context, builder, array, *values[:2]),
        )
        for row in range(4):
            _write(builder, _shuffle(builder, lanes, lanes, list(range(4 * row, 4 * row + 4))), address)
            address = builder.gep(address, [values[2]])

    return types.none(array, types.int64, types.int64, value), emit


@intrinsic
def load_each(typing: Any, array: types.Array, offsets: Lanes) -> tuple:
    kind = Lanes(array.dtype)

    def emit(context: Any, builder: Any, sig: Any, values: list) -> Any:
        result = ir.Constant(kind.vector, ir.Undefined)
        for number in map(_INDEX, range(WIDTH)):
            offset = builder.zext(builder.extract_element(values[1], number), ir.IntType(64))
            element = builder.load(_address(context, builder, array, values[0], offset))
            result = builder.insert_element(result, element, number)
        return result

    return kind(array, INTS), emit


@intrinsic
def load_records(typing: Any, array: types.Array, offsets: Lanes, out: types.Array, first: types.Integer) -> tuple:
    """Read sixteen floats at each lane's offset, and write them transposed to sixteen rows of `out` from `first`."""
    quad = ir.VectorType(ir.FloatType(), 4)
    # Loads put each group of four lanes in place, so the shuffles stay within groups, where they are cheap everywhere.
    orders = [[4 * g + half + n // 2 + WIDTH * (n % 2) for g in range(4) for n in range(4)] for half in (0, 2)]

    def emit(context: Any, builder: Any, sig: Any, values: list) -> None:
        starts = [builder.zext(builder.extract_element(values[1], _INDEX(n)), ir.IntType(64)) for n in range(WIDTH)]
        records = [_address(context, builder, array, values[0], at) for at in starts]
        target = _address(context, builder, out, values[2], builder.mul(values[3], values[3].type(WIDTH)))
        for column in range(0, WIDTH, 4):
            quads = [_read(builder, builder.gep(record, [_INDEX(column)]), quad) for record in records]
            halves = [[_shuffle(builder, quads[n], quads[n + 4], list(range(8))) for n in (j, j + 8)] for j in range(4)]
            rows = [_shuffle(builder, low, high, list(range(WIDTH))) for low, high in halves]
            for _ in range(2):  # two perfect shuffles transpose 4×4
                rows = [_shuffle(builder, rows[n], rows[n + 2], order) for n in range(2) for order in orders]
            for number, row in enumerate(rows, start=column):
                _write(builder, row, builder.gep(target, [_INDEX(number * WIDTH)]))

    return types.none(array, INTS, out, types.int64), emit
