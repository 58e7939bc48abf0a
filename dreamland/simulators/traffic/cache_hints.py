"""Asking the processor for a world's part of the city before it is read. This changes no result.

A large city does not fit in the processor's cache, and each world is somewhere else in it. Rows that are asked for
together arrive together, where a step would wait for each in turn.
"""

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dreamland.core.compiling import hot_kernel, shared
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.grid import Grid, items_near, lines_near
from dreamland.simulators.traffic.lidar import RANGE
from dreamland.simulators.traffic.state import CURRENT, World

_CACHE_LINE = 64  # bytes
_FOR_READING = 0
_INTO_ALL_CACHES = 3
_AS_DATA = 1


@intrinsic
def _prefetch(typing_context, address):  # type: ignore[no-untyped-def]
    """Any address will do: one that is not mapped is ignored."""

    def generate(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        hints = [ir.IntType(32)(hint) for hint in (_FOR_READING, _INTO_ALL_CACHES, _AS_DATA)]
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, *(hint.type for hint in hints)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type), [pointer, *hints])

    return types.void(types.int64), generate


@shared
def _fetch_row(table: np.ndarray, row: int) -> None:
    _prefetch(np.int64(table.ctypes.data) + row * table.strides[0])


@shared
def _fetch_rows(table: np.ndarray, first: int, end: int) -> None:
    start = np.int64(table.ctypes.data)
    row_bytes = table.strides[0]
    for offset in range(first * row_bytes, end * row_bytes, _CACHE_LINE):
        _prefetch(start + offset)


@shared
def _fetch_near(grid: Grid, x: float, y: float, reach: float) -> None:
    first_line, end_line = lines_near(grid, y, reach)
    for line in range(first_line, end_line):
        first, end = items_near(grid, line, x, reach)
        _fetch_rows(grid.items, first, end)


@hot_kernel
def fetch_surroundings(district: District, world: World, has_lidar: bool) -> None:
    """The lanes and walkways that everyone is on, and the walls that the first agent's lidar sees."""
    network = district.network
    for row in range(len(world.vehicles)):
        vehicle = world.vehicles[row]
        if vehicle.id > 0:
            lane = network.lanes[vehicle.path[CURRENT]]
            front = lane.first_point + int(vehicle.along * lane.pieces / lane.length)
            _fetch_row(network.points, front + 1)  # points are a metre apart: these cover both axles of a car
            _fetch_row(network.points, front - 2)
            _fetch_row(network.points, front - 5)
            _fetch_row(network.lanes, vehicle.path[CURRENT + 1])
            _fetch_row(network.lanes, vehicle.path[CURRENT + 2])
    for row in range(len(world.people)):
        person = world.people[row]
        if person.id > 0:
            point = network.walkways[person.walkway].first_point + int(person.at)
            _fetch_row(network.walk_points, point)
            _fetch_row(network.walk_points, point + 2)
    if has_lidar:
        _fetch_near(district.walls, world.vehicles[0].x, world.vehicles[0].y, RANGE)


@hot_kernel
def fetch_world(world: World) -> None:
    """Its own rows, which `fetch_surroundings` reads."""
    _fetch_rows(world.vehicles, 0, len(world.vehicles))
    _fetch_rows(world.people, 0, len(world.people))
    _fetch_rows(world.agents, 0, len(world.agents))
