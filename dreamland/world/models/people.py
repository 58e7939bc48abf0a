"""Pedestrians and riders."""

import numpy as np

from dreamland.world.meshes import Model, Role, Surface, Texture, box, disc, join, loft, mirrored, rod, spindle
from dreamland.world.semantics import SemanticClass as Kind

Colour = tuple[float, float, float]
Point = tuple[float, float, float]
OUTFITS: list[tuple[Colour, Colour, Colour]] = [  # skin, hair, trousers
    ((0.85, 0.66, 0.55), (0.25, 0.16, 0.1), (0.16, 0.22, 0.36)),
    ((0.45, 0.3, 0.22), (0.06, 0.05, 0.05), (0.13, 0.13, 0.14)),
    ((0.76, 0.58, 0.42), (0.1, 0.08, 0.07), (0.5, 0.45, 0.36)),
]
STRIDES = (0.0, 0.3, 0.0, -0.3)  # m that the left foot is ahead, through one gait cycle


def _figure(
    kind: Kind, outfit: int, hip: Point, neck: Point, legs: list[list[Point]], arms: list[list[Point]], sides: int
) -> np.ndarray:
    """A body from its joints: each leg is a knee and a foot, each arm an elbow and a hand."""
    skin, hair, trousers = (Surface(kind, colour) for colour in OUTFITS[outfit])
    shirt = Surface(kind, role=Role.PAINT)
    base = np.array(hip)
    top = np.array(neck)
    angles = np.arange(sides + 1) * 2 * np.pi / (sides + 1)
    oval = np.stack([0.62 * np.cos(angles), np.sin(angles), 0 * angles], axis=-1)
    trunk = [(-0.1, 0.19), (0.35, 0.17), (0.85, 0.22), (1.0, 0.08)]  # share of the way to the neck, half width
    parts = [
        loft([base + share * (top - base) + half * oval for share, half in trunk], shirt),
        spindle(top, np.add(top, (0.03, 0, 0.24)), [(0, 0.045), (0.45, 0.092), (1, 0.07)], skin, sides),
        spindle(
            np.add(top, (-0.02, 0, 0.12)), np.add(top, (0.01, 0, 0.28)), [(0, 0.08), (0.5, 0.1), (1, 0.04)], hair, sides
        ),
    ]
    for side, (knee, foot), (elbow, hand) in zip((1, -1), legs, arms, strict=True):
        parts += [
            spindle(np.add(base, (0, 0.09 * side, 0)), knee, [(0, 0.1), (1, 0.07)], trousers, sides),
            spindle(knee, foot, [(0, 0.07), (1, 0.05)], trousers, sides),
            rod(np.add(top, (0, 0.21 * side, -0.09)), elbow, 0.052, shirt, sides),
            rod(elbow, hand, 0.04, skin, sides),
        ]
        if sides > 3:
            parts.append(box(np.add(foot, (-0.07, -0.05, -0.07)), np.add(foot, (0.16, 0.05, 0)), hair))
    return join(*parts)


def pedestrian(outfit: int, stride: float) -> Model:
    swings = [(1, stride), (-1, -stride)]
    legs: list[list[Point]] = [[(0.55 * s + 0.03, 0.1 * side, 0.5), (s, 0.1 * side, 0.07)] for side, s in swings]
    arms: list[list[Point]] = [
        [(-0.35 * s, 0.25 * side, 1.12), (0.05 - 0.7 * s, 0.25 * side, 0.82)] for side, s in swings
    ]
    return Model(*(_figure(Kind.PEDESTRIAN, outfit, (0, 0, 0.92), (0, 0, 1.48), legs, arms, n) for n in (5, 3)))


def rider(kind: Kind) -> Model:
    """A bicycle or a motorcycle, with the person on it."""
    dark = Surface(kind, (0.08, 0.08, 0.09))
    frame = Surface(kind, (0.55, 0.56, 0.6), gloss=0.3)
    bar = (0.42, 0, 1.02)
    crank = (-0.08, 0, 0.3)
    seat = (-0.25, 0, 0.92)
    tubes = [((-0.54, 0, 0.34), crank), ((-0.54, 0, 0.34), seat), (crank, seat), (crank, bar), (seat, bar)]
    parts = [rod(a, b, 0.022, frame, 3) for a, b in [*tubes, (bar, (0.54, 0, 0.34))]]
    parts.append(rod((0.42, -0.28, 1.03), (0.42, 0.28, 1.03), 0.018, dark, 3))
    for x in (-0.54, 0.54):
        if kind == Kind.BICYCLE:
            angles = np.arange(11) * np.pi / 5
            rim = np.stack([x + 0.31 * np.cos(angles), 0 * angles, 0.34 + 0.31 * np.sin(angles)], axis=-1)
            parts += [rod(rim[index], rim[index + 1], 0.032, dark, 3) for index in range(10)]
        else:
            parts.append(rod((x, -0.07, 0.32), (x, 0.07, 0.32), 0.32, dark, 10))
            parts.append(mirrored(disc((x, 0.075, 0.32), (0, 1, 0), 0.3, Surface(kind, texture=Texture.WHEEL))))
    if kind == Kind.MOTORCYCLE:
        tank = [(0, 0.07), (0.3, 0.16), (0.7, 0.24), (1, 0.12)]
        parts.append(spindle((-0.8, 0, 0.78), (0.55, 0, 0.72), tank, Surface(kind, role=Role.PAINT, gloss=0.4)))
        parts.append(disc((0.6, 0, 0.88), (1, 0, 0), 0.09, Surface(kind, role=Role.LAMP), 6))
    legs: list[list[Point]] = [[(0.15, 0.15, 0.8), (0.02, 0.14, 0.42)], [(0.02, -0.15, 0.6), (-0.16, -0.14, 0.2)]]
    arms: list[list[Point]] = [[(0.22, 0.25 * side, 1.16), (0.42, 0.25 * side, 1.05)] for side in (1, -1)]
    return Model(*(join(*parts, _figure(kind, 0, (-0.25, 0, 0.98), (0.04, 0, 1.45), legs, arms, n)) for n in (5, 3)))
