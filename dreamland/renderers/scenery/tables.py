"""The tables that describe a stage to the kernels.

Instances, models and strokes are all float32, so that a kernel can read sixteen rows at once.
"""

from enum import IntEnum

import numpy as np

from dreamland.world.records import record_type

TEXTURE_SIZE = 256  # texels along a side
# A texture is stored as a ripmap: along each axis, the texture and then each of its halvings. Each of those is followed
# by its own first texel, so that neighbours are neighbours in memory even where the texture wraps round.
RIPMAP_SIZE = 2 * TEXTURE_SIZE - 1 + TEXTURE_SIZE.bit_length()
MAX_MESH_TRIANGLES = 4096

# A model has a mesh for each level of detail. The finest is level 0.
LEVELS = 3
# In pixels. A model takes the next level when its largest half side, or an actor's half height, looks smaller than one.
LEVEL_RADII = (9.0, 3.0)


class StrokeStyle(IntEnum):
    WHITE = 0
    YELLOW = 1
    ZEBRA = 2
    SYMBOL = 3  # white paint that bounds no lane, such as an arrow or a stop line, so no tyre tracks run beside it


# What an instance's `signal` may hold beside a `LightState`, which takes its two lowest bits.
INDICATES_LEFT = 4
INDICATES_RIGHT = 8
PARKED = 16  # its lamps stay dark at night


MODEL = np.dtype(
    [
        ("centre", np.float32, 3),  # of its box, m
        ("half_size", np.float32, 3),
        ("first", np.float32),  # the row of its first triangle
        ("starts", np.float32, LEVELS),  # of each level's triangles, counted from `first`
        ("counts", np.float32, LEVELS),
        ("is_own", np.float32),  # whether its triangles are the stage's, and not the library's
        ("is_flat", np.float32),  # whether it is ground, which hides nothing and casts no shadow
        ("unused", np.float32),
    ]
)

# A model that is scaled, turned about z, and moved.
INSTANCE = np.dtype(
    [
        ("position", np.float32, 3),  # m
        ("cos", np.float32),  # of its heading
        ("sin", np.float32),
        ("scale", np.float32, 3),
        ("model", np.float32),
        ("paint", np.float32, 3),  # sRGB from 0 to 1
        ("actor", np.float32),  # an actor's id, or 0 for scenery
        ("signal", np.float32),  # an actor's `LightState`, plus any of the flags above
        ("kind", np.float32),  # an actor's `SemanticClass`
        ("padding", np.float32),  # to 16 columns, which the CPU's kernels load as whole vectors
    ]
)

# A ball around each run of this many of a stage's instances lets a view pass over them all at once.
GROUP_SIZE = 64
GROUP = np.dtype([("centre", np.float32, 3), ("radius", np.float32)])

# A straight piece of a painted line.
STROKE = np.dtype(
    [
        ("start", np.float32, 2),  # m
        ("direction", np.float32, 2),  # unit
        ("length", np.float32),
        ("half_width", np.float32),
        ("along", np.float32),  # m from the start of the whole line, where its dashes are counted from
        ("period", np.float32),  # m from one dash to the next, or 0 if it is solid
        ("dash", np.float32),  # m of paint in each period
        ("style", np.float32),  # a `StrokeStyle`
    ]
)
STROKE_MARGIN = 0.6  # m; a stroke is listed in the cells this near it, which is as far as it can be filtered
TRACK_REACH = 1.45  # m; a lane's line is listed this far out, where the tyre track beside it ends
TRACK_OVERLAP = 0.15  # m by which a track runs past its stroke's ends, so that it has no gaps on a bend

# Where a table of cells (rows, columns) lies on the ground.
GRID = record_type(
    x=np.float32,  # of its lowest corner, m
    y=np.float32,
    density=np.float32,  # cells per metre
    rows=np.int32,
    columns=np.int32,
)

_PAIR = (np.float32, 2)
_TRIPLE = (np.float32, 3)

# `scenery.lighting.Fall` explains the fields.
FALL = record_type(
    opacity=np.float32,
    speed=np.float32,
    slant=np.float32,
    sway=np.float32,
    spacing=_PAIR,
    half_size=_PAIR,
    colour=_TRIPLE,
)

# `scenery.lighting.Lighting` explains the fields that have no comment.
LIGHT = record_type(
    sun_direction=_TRIPLE,
    shear=_PAIR,  # m along x and y for each metre that a sunbeam rises
    sun=_TRIPLE,
    ambient=_TRIPLE,
    sky_slope=_TRIPLE,
    zenith=_TRIPLE,
    horizon=_TRIPLE,
    cloud=_TRIPLE,
    cloud_base=_TRIPLE,
    overhead=_TRIPLE,  # the mean of the high sky, with its clouds
    street_lamp=_TRIPLE,
    cloud_cover=np.float32,
    cloud_shift=np.float32,
    occlusion=np.float32,
    haze=np.float32,
    glare=np.float32,
    white=np.float32,
    response=_TRIPLE,
    fall=FALL,
    night=np.bool_,
    wet=np.bool_,
    snow=np.bool_,
)

# The state of a stage's ground.
WEAR = record_type(
    road=_TRIPLE,  # a factor of its sRGB colour
    sidewalk=_TRIPLE,
    shift=_PAIR,  # texels by which the stains' texture is moved
    stains=np.float32,  # the share by which albedo can vary with them
    repairs=np.float32,  # likewise with patches and sealed cracks
    tracks=np.float32,  # the share by which tyre tracks are paler, or darker if it is negative
    polish=np.float32,  # and by which a road is paler when it is seen edge on
    fading=np.float32,  # twice the mean share of paint that has worn off
)

# The arrays of a stage. Stages share those that they have in common.
BUFFERS = (
    "textures",  # int32: the atlas
    "library_triangles",  # float32: a mesh
    "own_triangles",
    "models",  # MODEL: the library's, and then the stage's own
    "instances",  # INSTANCE
    "groups",  # GROUP
    "stroke_starts",  # int32: for each cell of `stroke_grid` and one more, its first row of `strokes`
    "strokes",  # STROKE: those near each cell in turn
    "shadow_cells",  # int32: for each cell of `shadow_grid`, how high the shade reaches at its four corners
    "cover_cells",  # int32: for each cell of `cover_grid`, how much sky the scenery hides at its four corners
    "lamp_glow",  # float32: for each point of `lamp_grid`, the street lamps' light
)

STAGE = np.dtype(
    [
        ("id", np.int64),
        *((name, np.int64) for name in BUFFERS),  # their addresses, on the device that draws
        ("instance_count", np.int32),
        ("paint_seed", np.int32),  # decides actors' models and colours
        ("light", LIGHT),
        ("wear", WEAR),
        ("stroke_grid", GRID),
        ("cover_grid", GRID),
        ("shadow_grid", GRID),
        ("lamp_grid", GRID),
    ],
    align=True,
)

# The low bits of a stage's id are its row in the table of live stages.
MAX_STAGES = 2**16
