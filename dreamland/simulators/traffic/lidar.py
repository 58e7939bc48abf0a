"""An agent's lidar, with MetaDrive's rays. Each face near the car is drawn into the rays that it covers."""

import math
from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import hot_kernel, index, shared
from dreamland.simulators.traffic.district import LONGEST_WALL, District
from dreamland.simulators.traffic.grid import items_near, lines_near
from dreamland.simulators.traffic.people import PERSON_WIDTH
from dreamland.simulators.traffic.population import MODELS, parked_model
from dreamland.simulators.traffic.state import World
from dreamland.world.lanes import BAY_LENGTH, NONE

RAYS = 240  # anticlockwise, from straight ahead
RANGE = 50.0  # m
_BATCH = 256  # faces that are measured at once, in the processor's vector registers
_STRIDE = 8  # rays, likewise
# The rays go round twice, so that those that a face covers are always one stretch.
_ANGLES = 2 * np.pi * np.arange(2 * RAYS + _STRIDE) / RAYS
_COS = np.cos(_ANGLES).astype(np.float32)
_SIN = np.sin(_ANGLES).astype(np.float32)
single = np.float32


class Scanner(NamedTuple):
    """One thread's scratch space. A face runs from x0, y0 to x1, y1, and is seen from its left."""

    x0: np.ndarray  # float32 (_BATCH,), metres from the car
    y0: np.ndarray
    x1: np.ndarray
    y1: np.ndarray
    first_rays: np.ndarray  # int32 (_BATCH,)
    end_rays: np.ndarray
    nearness: np.ndarray  # float32 for each ray: 1 / the distance to what it meets

    @classmethod
    def empty(cls) -> "Scanner":
        ends = np.zeros((4, _BATCH), np.float32)
        rays = np.zeros((2, _BATCH), np.int32)
        return cls(ends[0], ends[1], ends[2], ends[3], rays[0], rays[1], np.zeros(len(_ANGLES), np.float32))


@shared
def _ray_towards(x: np.float32, y: np.float32) -> np.float32:
    """From 0 to RAYS. A polynomial stands in for atan2, to a hundredth of a ray."""
    across = abs(x)
    up = abs(y)
    ratio = min(across, up) / (max(across, up) + single(1e-12))
    squared = ratio * ratio
    angle = ratio * (
        single(0.999214) + squared * (single(-0.321175) + squared * (single(0.146264) - single(0.038987) * squared))
    )
    angle = single(math.pi / 2) - angle if up > across else angle
    angle = single(math.pi) - angle if x < 0 else angle
    angle = single(2 * math.pi) - angle if y < 0 else angle
    return angle * single(RAYS / (2 * math.pi))


@hot_kernel
def _draw_faces(scanner: Scanner, count: int, heading_cos: float, heading_sin: float) -> None:
    cos = single(heading_cos)
    sin = single(heading_sin)
    for face in range(index(count)):
        x0 = scanner.x0[face] * cos + scanner.y0[face] * sin
        y0 = scanner.y0[face] * cos - scanner.x0[face] * sin
        x1 = scanner.x1[face] * cos + scanner.y1[face] * sin
        y1 = scanner.y1[face] * cos - scanner.x1[face] * sin
        first = np.int32(_ray_towards(x0, y0) + single(1))
        end = np.int32(_ray_towards(x1, y1) + single(1))
        scanner.first_rays[face] = first
        scanner.end_rays[face] = end + np.int32(RAYS) if end + np.int32(2) < first else end
        # A ray meets the face's line at a nearness that is the product of its direction and this normal.
        scale = single(1) / (x0 * y1 - y0 * x1 + single(1e-9))
        scanner.x0[face] = (y1 - y0) * scale
        scanner.y0[face] = (x0 - x1) * scale
    nearness = scanner.nearness
    for face in range(index(count)):
        normal_x = scanner.x0[face]
        normal_y = scanner.y0[face]
        for ray in range(index(scanner.first_rays[face]), index(scanner.end_rays[face])):
            nearness[ray] = max(nearness[ray], _COS[ray] * normal_x + _SIN[ray] * normal_y)


@shared
def _add_face(scanner: Scanner, count: int, x0: float, y0: float, x1: float, y1: float) -> int:
    """It is kept only if it is turned to the car. Returns the new count."""
    at = index(count)
    scanner.x0[at] = x0
    scanner.y0[at] = y0
    scanner.x1[at] = x1
    scanner.y1[at] = y1
    return count + (x0 * y1 > y0 * x1)


@shared
def _add_box(
    scanner: Scanner,
    count: int,
    eye: np.record,
    x: float,
    y: float,
    cos: float,
    sin: float,
    length: float,
    width: float,
) -> int:
    x -= eye.x
    y -= eye.y
    if x * x + y * y > (RANGE + length / 2) ** 2:
        return count
    if count + 4 >= _BATCH:
        _draw_faces(scanner, count, eye.cos, eye.sin)
        count = 0
    ahead_x = cos * length / 2
    ahead_y = sin * length / 2
    left_x = -sin * width / 2
    left_y = cos * width / 2
    # Its corners clockwise, from the front left.
    xs = (x + ahead_x + left_x, x + ahead_x - left_x, x - ahead_x - left_x, x - ahead_x + left_x)
    ys = (y + ahead_y + left_y, y + ahead_y - left_y, y - ahead_y - left_y, y - ahead_y + left_y)
    count = _add_face(scanner, count, xs[0], ys[0], xs[1], ys[1])
    count = _add_face(scanner, count, xs[1], ys[1], xs[2], ys[2])
    count = _add_face(scanner, count, xs[2], ys[2], xs[3], ys[3])
    return _add_face(scanner, count, xs[3], ys[3], xs[0], ys[0])


@shared
def _add_walls(district: District, scanner: Scanner, count: int, eye: np.record) -> int:
    walls = district.walls
    reach = RANGE + LONGEST_WALL / 2
    x = single(eye.x)
    y = single(eye.y)
    first_line, end_line = lines_near(walls, eye.y, reach)
    for line in range(first_line, end_line):
        # Only the cells that the circle of the lidar's range touches.
        up = max(abs(walls.south + (line + 0.5) / walls.density - eye.y) - 0.5 / walls.density, 0.0)
        first, end = items_near(walls, line, eye.x, math.sqrt(max(reach * reach - up * up, 0.0)))
        for number in range(index(first), index(end)):
            wall = walls.items[number]
            count = _add_face(scanner, count, wall.x0 - x, wall.y0 - y, wall.x1 - x, wall.y1 - y)
            if count == _BATCH:
                _draw_faces(scanner, count, eye.cos, eye.sin)
                count = 0
    return count


@shared
def _add_parked(district: District, world: World, scanner: Scanner, count: int, eye: np.record) -> int:
    first_line, end_line = lines_near(district.parking, eye.y, RANGE + BAY_LENGTH / 2)
    for line in range(first_line, end_line):
        first, end = items_near(district.parking, line, eye.x, RANGE + BAY_LENGTH / 2)
        for number in range(index(first), index(end)):
            bay = district.parking.items[number]
            taken_by = parked_model(world.clock, bay.number)
            if taken_by != NONE:
                model = MODELS[taken_by]
                count = _add_box(scanner, count, eye, bay.x, bay.y, bay.cos, bay.sin, model.length, model.width)
    return count


@shared
def scan(district: District, world: World, scanner: Scanner, row: int, out: np.ndarray) -> None:
    """Fill `out` (RAYS,) with distances from an agent's centre, as shares of the range."""
    eye = world.vehicles[row]
    nearness = scanner.nearness
    for ray in range(len(nearness)):
        nearness[ray] = 1 / RANGE
    count = _add_walls(district, scanner, 0, eye)
    count = _add_parked(district, world, scanner, count, eye)
    for number in range(len(world.vehicles)):
        other = world.vehicles[number]
        if other.id > 0 and number != row:
            count = _add_box(scanner, count, eye, other.x, other.y, other.cos, other.sin, other.length, other.width)
    for number in range(len(world.people)):
        person = world.people[number]
        if person.id > 0:
            count = _add_box(
                scanner, count, eye, person.x, person.y, person.cos, person.sin, PERSON_WIDTH, PERSON_WIDTH
            )
    _draw_faces(scanner, count, eye.cos, eye.sin)
    for ray in range(RAYS):
        out[ray] = min(single(1 / RANGE) / max(nearness[ray], nearness[ray + RAYS]), single(1))
