"""Cars, trucks and buses."""

from dataclasses import dataclass

import numpy as np

from dreamland.world.meshes import Model, Role, Surface, Texture, box, disc, faces, join, loft, mirrored, panel, rod
from dreamland.world.semantics import SemanticClass as Kind


class _Finishes:
    def __init__(self, kind: Kind) -> None:
        self.paint = Surface(kind, role=Role.PAINT, gloss=0.42)
        self.glass = Surface(kind, (0.07, 0.09, 0.11), gloss=0.8)
        self.trim = Surface(kind, (0.09, 0.09, 0.1))
        self.wheel = Surface(kind, texture=Texture.WHEEL)
        self.head_lamp = Surface(kind, (0.95, 0.95, 0.88), role=Role.LAMP)
        self.tail_lamp = Surface(kind, (0.62, 0.05, 0.05), role=Role.TAIL_LAMP)
        self.plate = Surface(kind, (0.85, 0.85, 0.78))


@dataclass(frozen=True)
class CarShape:
    length: float
    width: float
    height: float
    belt: float  # height of the windows' lower edge
    cabin: tuple[float, float, float, float]  # x, as shares of half the length: rear foot, roof's ends, screen's foot
    wheel: float  # radius


SEDAN = CarShape(4.6, 1.85, 1.42, 0.95, (-0.72, -0.42, 0.12, 0.48), 0.33)
COUPE = CarShape(4.5, 1.85, 1.33, 0.9, (-0.84, -0.3, 0.05, 0.42), 0.33)
HATCHBACK = CarShape(4.1, 1.75, 1.52, 0.98, (-0.96, -0.72, 0.14, 0.54), 0.31)
SUV = CarShape(4.8, 1.95, 1.75, 1.12, (-0.97, -0.82, 0.16, 0.46), 0.38)
PICKUP = CarShape(5.3, 2.0, 1.85, 1.18, (-0.3, -0.25, 0.24, 0.48), 0.4)
VAN = CarShape(5.1, 2.0, 2.1, 1.25, (-0.98, -0.94, 0.46, 0.72), 0.35)


def _section(x: float, half: float, bottom: float, top: float, crown: float) -> list[tuple[float, float, float]]:
    """A body's rounded cross-section, anticlockwise seen from the front."""
    side = [(0.93, bottom), (1.0, bottom + 0.45 * (top - bottom)), (0.96, top - 0.07), (0.8, top), (0.3, top + crown)]
    return [(x, half * y, z) for y, z in side] + [(x, -half * y, z) for y, z in reversed(side)]


def _wheels(axles: list[float], half: float, radius: float, finish: _Finishes, detailed: bool) -> np.ndarray:
    parts = []
    for x in axles:
        parts.append(
            rod((x, half - 0.26, radius), (x, half + 0.008, radius), radius, finish.trim, 10 if detailed else 4)
        )
        parts.append(disc((x, half + 0.015, radius), (0, 1, 0), radius, finish.wheel, 10 if detailed else 5))
        if detailed:
            parts.append(disc((x, half + 0.003, radius * 1.2), (0, 1, 0), radius * 1.08, finish.trim))
    return mirrored(*parts)


def _ends(length: float, half: float, bottom: float, front: float, rear: float, finish: _Finishes) -> np.ndarray:
    """Lamps, grille, plates and bumpers; `front` and `rear` are the heights of the lamps' upper edges."""
    x = length / 2 + 0.005
    return join(
        mirrored(
            panel(x, (0.5 * half, 0.96 * half), (front - 0.14, front), finish.head_lamp),
            panel(-x, (0.5 * half, 0.97 * half), (rear - 0.17, rear), finish.tail_lamp),
        ),
        panel(x, (-0.42 * half, 0.42 * half), (front - 0.18, front), finish.trim),
        panel(-x, (-0.25, 0.25), (rear - 0.3, rear - 0.18), finish.plate),
        panel(x + 0.005, (-0.24, 0.24), (bottom + 0.08, bottom + 0.19), finish.plate),
        *(panel(end, (-0.94 * half, 0.94 * half), (bottom - 0.03, bottom + 0.12), finish.trim) for end in (x, -x)),
    )


def _cabin(shape: CarShape, finish: _Finishes, detailed: bool) -> np.ndarray:
    rear, roof_rear, roof_front, front = (share * shape.length / 2 for share in shape.cabin)
    low = shape.width * 0.455
    high = shape.width * 0.36
    foot = shape.belt - 0.06
    top = shape.height - 0.04
    lower = np.array([(rear, -low, foot), (front, -low, foot), (front, low, foot), (rear, low, foot)])
    upper = np.array(
        [(roof_rear, -high, top), (roof_front, -high, top), (roof_front, high, top), (roof_rear, high, top)]
    )
    crown = upper.mean(0) + (upper - upper.mean(0)) * 0.78 + (0, 0, 0.04)
    parts = [loft([lower, upper], finish.paint, smooth=False, caps=False), loft([upper, crown], finish.paint)]
    side = [(0.08, 0.5), (0.54, 0.95)] if detailed else [(0.08, 0.95)]
    for start, panes in enumerate([side, [(0.05, 0.95)], [(1 - b, 1 - a) for a, b in side], [(0.09, 0.91)]]):
        a = lower[start]
        b = lower[(start + 1) % 4]
        c = upper[(start + 1) % 4]
        d = upper[start]
        normal = np.cross(b - a, d - a)
        normal /= np.linalg.norm(normal)
        for left, right in panes:
            spots = [(left, 0.18), (right, 0.18), (right, 0.92), (left, 0.92)]
            pane = [(a + u * (b - a)) * (1 - v) + (d + u * (c - d)) * v + 0.012 * normal for u, v in spots]
            # Bent normals make the reflection fade down the pane, as on curved glass.
            parts.append(faces(pane, finish.glass, normals=[normal + np.array([0, 0, v - 0.7]) for _, v in spots]))
    if detailed:
        parts.append(
            mirrored(box((front - 0.42, low, foot + 0.08), (front - 0.33, low + 0.15, foot + 0.2), finish.trim))
        )
    return join(*parts)


def car(shape: CarShape) -> Model:
    finish = _Finishes(Kind.CAR)
    reach = shape.length / 2
    half = shape.width / 2
    belt = shape.belt
    bottom = shape.wheel * 0.62
    stations = [  # x, width, bottom and top
        (-1.0, 0.86, bottom + 0.1, belt - 0.08),
        (-0.92, 0.97, bottom + 0.04, belt - 0.01),
        (-0.62, 1.0, bottom, belt),
        (shape.cabin[3], 1.0, bottom, belt - 0.03),
        (0.88, 0.97, bottom, belt - 0.13),
        (1.0, 0.82, bottom + 0.04, belt - 0.23),
    ]
    rings = np.array([_section(x * reach, w * half, low, high, 0.03) for x, w, low, high in stations])
    ends = _ends(shape.length, half * 0.85, bottom + 0.07, belt - 0.25, belt - 0.11, finish)
    near, far = (
        join(
            loft(body, finish.paint),
            _cabin(shape, finish, detailed),
            _wheels([-0.6 * reach, 0.62 * reach], half, shape.wheel, finish, detailed),
            ends,
        )
        for body, detailed in ((rings, True), (rings[[0, 2, 3, 5]][:, [0, 2, 4, 5, 7, 9]], False))
    )
    return Model(near, far)


def _side_window(x: tuple[float, float], y: float, z: tuple[float, float], surface: Surface) -> np.ndarray:
    return mirrored(faces([(x[1], y, z[0]), (x[0], y, z[0]), (x[0], y, z[1]), (x[1], y, z[1])], surface))


def truck() -> Model:
    finish = _Finishes(Kind.TRUCK)
    cargo = Surface(Kind.TRUCK, (0.95, 0.95, 0.93), Texture.CONCRETE, tile=14.0)
    seam = Surface(Kind.TRUCK, (0.42, 0.42, 0.43))
    cab = [_section(x, 1.08, 0.42, top, 0.04) for x, top in ((1.45, 2.3), (2.6, 2.3), (3.1, 1.35))]
    body = join(
        loft(cab, finish.paint, smooth=False),
        faces([(3.08, -0.85, 1.47), (3.08, 0.85, 1.47), (2.68, 0.82, 2.24), (2.68, -0.82, 2.24)], finish.glass),
        _side_window((1.75, 2.6), 1.09, (1.45, 2.1), finish.glass),
        box((-3.1, -1.15, 0.92), (1.35, 1.15, 2.8), cargo),
        _side_window((-2.9, 1.15), 1.16, (1.3, 1.9), finish.paint),
        box((-3.1, -1.0, 0.42), (1.45, 1.0, 0.92), finish.trim),
        *(panel(-3.11, (y - 0.02, y + 0.02), (0.95, 2.75), seam) for y in (-1.1, -0.3, 0.0, 0.3, 1.1)),
        _ends(6.2, 1.03, 0.42, 1.0, 0.88, finish),
    )
    return Model(*(join(body, _wheels([-1.8, 2.15], 1.1, 0.44, finish, detailed)) for detailed in (True, False)))


def bus() -> Model:
    finish = _Finishes(Kind.BUS)
    body = join(
        loft([_section(x, 1.25, 0.32, 2.95, 0.05) for x in (-5.5, 5.5)], finish.paint, smooth=False),
        box((-2.5, -0.7, 2.95), (0.5, 0.7, 3.12), finish.plate),
        *(_side_window((x, x + 1.36), 1.26, (1.45, 2.55), finish.glass) for x in np.arange(-5.2, 5, 1.5)),
        panel(5.51, (-1.12, 1.12), (1.2, 2.5), finish.glass),
        panel(5.51, (-0.8, 0.8), (2.6, 2.82), finish.head_lamp.but(colour=(0.9, 0.55, 0.1))),
        panel(-5.51, (-1.0, 1.0), (1.8, 2.6), finish.glass),
        _ends(11.0, 1.2, 0.34, 0.9, 1.2, finish),
    )
    return Model(*(join(body, _wheels([-3.0, 3.4], 1.25, 0.48, finish, detailed)) for detailed in (True, False)))


def robot() -> Model:
    """A delivery robot: a painted box on six wheels, with a dark lid."""
    finish = _Finishes(Kind.ROBOT)
    sections = [(-0.5, 0.27, 0.62), (-0.42, 0.33, 0.7), (0.38, 0.33, 0.7), (0.5, 0.27, 0.6)]
    body = loft([_section(x, half, 0.18, top, 0.04) for x, half, top in sections], finish.paint)
    wheels = [rod((x, 0.27, 0.14), (x, 0.36, 0.14), 0.14, finish.trim, 8) for x in (-0.32, 0.0, 0.32)]
    lamps = (
        panel(0.502, (0.1, 0.22), (0.4, 0.48), finish.head_lamp),
        panel(-0.502, (0.1, 0.22), (0.4, 0.48), finish.tail_lamp),
    )
    return Model(join(body, box((-0.36, -0.24, 0.7), (0.3, 0.24, 0.78), finish.glass), mirrored(*wheels, *lamps)))
