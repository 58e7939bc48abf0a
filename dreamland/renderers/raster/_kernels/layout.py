"""The tables that change with each batch, and the column of each field in the tables that are read as plain floats."""

import numpy as np

from dreamland.renderers.scenery.tables import GROUP, INSTANCE, LEVELS, MAX_MESH_TRIANGLES, MODEL, STAGE, STROKE

# A triangle's id in a view is its instance's number << TRIANGLE_BITS | its row from its model's first triangle.
# A view's instances are its stage's, and then its actors.
TRIANGLE_BITS = (LEVELS * MAX_MESH_TRIANGLES).bit_length()
TRIANGLE_MASK = (1 << TRIANGLE_BITS) - 1

VIEW = np.dtype(
    [
        ("stage", STAGE),
        ("height", np.int32),  # pixels
        ("width", np.int32),
        ("eye", np.float32, 3),
        ("eye_remainder", np.float32, 3),  # what float32 leaves out of `eye`: up to half a millimetre at 10 km
        # Dotted with a point, these give pixel x × depth, pixel y × depth, and depth.
        ("to_x", np.float32, 3),
        ("to_y", np.float32, 3),
        ("to_depth", np.float32, 3),
        # The ray through pixel (x, y), per metre of depth, is x × ray_across + y × ray_down + ray_corner.
        ("ray_across", np.float32, 3),
        ("ray_down", np.float32, 3),
        ("ray_corner", np.float32, 3),
        # The unit normals, inwards, of the planes through the eye and the frame's sides.
        ("left_side", np.float32, 3),
        ("right_side", np.float32, 3),
        ("top_side", np.float32, 3),
        ("bottom_side", np.float32, 3),
        ("near", np.float32),  # m
        ("far", np.float32),
        ("focal", np.float32),  # pixels
        ("time", np.float32),  # s since the episode began
        ("bearing", np.float32),  # of its axis, anticlockwise from +x
        ("headlamps", np.float32, 4),  # the rider's x, y, cos and sin; all 0 if there is none
        ("is_rider_hidden", np.bool_),
        # Rows of the batch's tables.
        ("first_actor", np.int32),
        ("actor_count", np.int32),
        ("first_shadow", np.int32),
        ("shadow_count", np.int32),
    ],
    align=True,
)

# An actor's shadow on the ground.
SHADOW = np.dtype(
    [
        ("middle", np.float32, 2),
        ("radius", np.float32),  # of a circle that holds it
        ("heading", np.float32, 2),  # the actor's cos and sin
        ("half_size", np.float32, 2),  # the actor's half length and half width
        ("half_throw", np.float32, 2),  # from the actor to the middle, along and across the actor
        ("slant", np.float32),  # 1 / the length of `half_throw`
        ("beam", np.float32),  # the strength of the actor's headlamps, from 0 to 1
    ]
)
SHADOW_SOFTNESS = np.float32(0.22)  # m
CONTACT_REACH = np.float32(1.0)  # m over which the ground brightens, from just inside an actor's footprint
BEAM_REACH = np.float32(18.0)  # m that the headlamps of others than the rider light


def _column(table: np.dtype, field: str) -> int:
    assert table.fields
    return table.fields[field][1] // 4


INSTANCE_COLUMNS = INSTANCE.itemsize // 4
POSITION = _column(INSTANCE, "position")
COS = _column(INSTANCE, "cos")
SIN = _column(INSTANCE, "sin")
SCALE = _column(INSTANCE, "scale")
MODEL_NUMBER = _column(INSTANCE, "model")
PAINT = _column(INSTANCE, "paint")
ACTOR = _column(INSTANCE, "actor")
SIGNAL = _column(INSTANCE, "signal")
KIND = _column(INSTANCE, "kind")

MODEL_COLUMNS = MODEL.itemsize // 4
CENTRE = _column(MODEL, "centre")
HALF_SIZE = _column(MODEL, "half_size")
FIRST = _column(MODEL, "first")
STARTS = _column(MODEL, "starts")
COUNTS = _column(MODEL, "counts")
IS_OWN = _column(MODEL, "is_own")
IS_FLAT = _column(MODEL, "is_flat")

GROUP_COLUMNS = GROUP.itemsize // 4
GROUP_CENTRE = _column(GROUP, "centre")
GROUP_RADIUS = _column(GROUP, "radius")

STROKE_COLUMNS = STROKE.itemsize // 4
STROKE_START = _column(STROKE, "start")
STROKE_DIRECTION = _column(STROKE, "direction")
STROKE_LENGTH = _column(STROKE, "length")
STROKE_HALF_WIDTH = _column(STROKE, "half_width")
STROKE_ALONG = _column(STROKE, "along")
STROKE_PERIOD = _column(STROKE, "period")
STROKE_DASH = _column(STROKE, "dash")
STROKE_STYLE = _column(STROKE, "style")

SHADOW_COLUMNS = SHADOW.itemsize // 4
SHADOW_MIDDLE = _column(SHADOW, "middle")
SHADOW_RADIUS = _column(SHADOW, "radius")
SHADOW_HEADING = _column(SHADOW, "heading")
SHADOW_HALF_SIZE = _column(SHADOW, "half_size")
SHADOW_HALF_THROW = _column(SHADOW, "half_throw")
SHADOW_SLANT = _column(SHADOW, "slant")
SHADOW_BEAM = _column(SHADOW, "beam")
