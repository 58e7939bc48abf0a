"""The small tables that the CPU prepares for either back end: actors as instances, cameras as views."""

import numpy as np

from dreamland.core.compiling import hot_kernel, kernel, shared
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.generic import transform
from dreamland.world.camera import FAR, NEAR
from dreamland.world.semantics import SemanticClass as Kind

ID, KIND, X, Y, Z, HEADING, LENGTH, WIDTH, HEIGHT, SPEED, LIGHT = range(11)  # `actors.FIELDS`

# Sixteen of each, as sRGB. Cars are mostly white, grey and black, as on real roads.
CAR_PAINTS, CLOTHES = (
    np.frombuffer(bytes.fromhex(colours), np.uint8).reshape(16, 3) / 255
    for colours in (
        "e8e8e6 e0e2e4 eceae2 b4b8bc a4a8ac 74787e 54585e 222428 "
        "1c1c20 b4201e 8c1a20 1e4696 1a3070 1e7036 e0b028 c8601e",
        "e4e4e0 28282c 34343a 707478 283c6e 4678b4 b42828 78283c "
        "3c6446 dcb43c c8b496 6e5038 e07828 8c5a96 96b4c8 d2789b",
    )
)
_OWN_MODELS = np.full(len(Kind), L.BLOCK_MODEL)
_OWN_MODELS[[Kind.TRUCK, Kind.BUS, Kind.BICYCLE, Kind.MOTORCYCLE]] = (
    L.TRUCK_MODEL,
    L.BUS_MODEL,
    L.BICYCLE_MODEL,
    L.MOTORCYCLE_MODEL,
)
_OWN_MODELS[[Kind.TRAFFIC_CONE, Kind.BARRIER, Kind.TRAFFIC_LIGHT]] = L.CONE_MODEL, L.BARRIER_MODEL, L.LIGHT_MODEL
_OWN_MODELS[Kind.ROBOT] = L.ROBOT_MODEL
_CAR, _PEDESTRIAN, _BICYCLE, _CONE = int(Kind.CAR), int(Kind.PEDESTRIAN), int(Kind.BICYCLE), int(Kind.TRAFFIC_CONE)
_LONGEST_SHADOW = 7.0  # m
_CABIN_MARGIN = 0.5  # m; a camera this near the ego's box is on the car, and does not see it
_AERIAL = 100.0  # m; a camera above this is a map view, free of haze


@shared
def _scramble(number: int) -> int:
    number = (number ^ number >> 15) * 0x2C1B3C6D & 0x7FFFFFFF
    number = (number ^ number >> 12) * 0x297A2D39 & 0x7FFFFFFF
    return number ^ number >> 15


@shared
def _model(actor: np.ndarray, draw: int) -> int:
    if actor[KIND] == _PEDESTRIAN:
        # The gait follows from the position, so a frame needs no history.
        walked = actor[X] if abs(np.cos(actor[HEADING])) > 0.7 else actor[Y]
        pose = int(np.floor(walked / 0.33)) % L.GAIT_POSES if actor[SPEED] > 0.3 else 0
        return L.PEDESTRIAN_MODEL + draw % L.OUTFITS * L.GAIT_POSES + pose
    if actor[KIND] != _CAR:
        return _OWN_MODELS[int(actor[KIND])]
    if actor[HEIGHT] < 1.5:
        return L.COUPE_MODEL if draw % 3 == 0 else L.SEDAN_MODEL
    if actor[LENGTH] < 4.45:
        return L.HATCHBACK_MODEL
    if actor[HEIGHT] < 1.66:
        return L.SEDAN_MODEL
    if actor[HEIGHT] > 2.0:
        return L.VAN_MODEL
    return L.PICKUP_MODEL if draw % 4 == 0 else L.SUV_MODEL


@shared
def _dress(actor: np.ndarray, seed: int, extents: np.ndarray, out: np.ndarray) -> None:
    """Give an actor a model that fits its box, and a colour that its id and the episode's seed decide."""
    draw = _scramble((int(actor[ID]) & 0xFFFFF) * 1021 + seed)
    model = _model(actor, draw >> 4)
    out[0], out[1], out[2] = actor[X], actor[Y], actor[Z] - actor[HEIGHT] / 2
    out[L.COS], out[L.SIN], out[L.MODEL] = np.cos(actor[HEADING]), np.sin(actor[HEADING]), model
    on_foot = actor[KIND] == _PEDESTRIAN
    palette = CLOTHES if on_foot or actor[KIND] == _BICYCLE else CAR_PAINTS
    for axis in range(3):
        scale = max(actor[LENGTH + axis], 0.01) / extents[model, axis]
        out[L.SCALE + axis] = min(scale, 1.1) if on_foot and axis < 2 else scale
        out[L.PAINT + axis] = palette[draw & 15, axis]
    out[L.ACTOR], out[L.SIGNAL], out[L.CLASS] = actor[ID], actor[LIGHT], actor[KIND]


@shared
def _shadow(actor: np.ndarray, view: np.ndarray, height: int, width: int, out: np.ndarray) -> bool:
    """Describe an actor's shadow on the ground, and say if the view may show it."""
    throw = min(actor[HEIGHT] * 0.85, _LONGEST_SHADOW / np.sqrt(view[L.SHEAR] ** 2 + view[L.SHEAR + 1] ** 2)) / 2
    dx, dy = -view[L.SHEAR] * throw, -view[L.SHEAR + 1] * throw
    share = 0.28 if actor[KIND] >= _PEDESTRIAN or actor[KIND] == _CONE else 0.5  # of its box that it fills
    half_length, half_width = actor[LENGTH] * share, actor[WIDTH] * share
    half_throw = np.sqrt(dx * dx + dy * dy)
    radius = half_length + half_width + half_throw + L.SHADOW_SOFTNESS
    x, y, depth = transform(view, L.PROJECTION, (actor[X] + dx, actor[Y] + dy, 0.0))
    margin = radius * (view[L.FOCAL] + max(height, width))
    in_view = depth > -radius and -margin < x < width * depth + margin and -margin < y < height * depth + margin
    if not in_view or half_length * view[L.FOCAL] < depth or actor[Z] - actor[HEIGHT] / 2 > 1.0:
        return False
    cos, sin = np.cos(actor[HEADING]), np.sin(actor[HEADING])
    out[0], out[1], out[2], out[3], out[4], out[5] = actor[X] + dx, actor[Y] + dy, cos, sin, half_length, half_width
    out[6], out[7] = dx * cos + dy * sin, dy * cos - dx * sin
    out[L.SHADOW_SLANT], out[L.SHADOW_RADIUS] = 1.0 / (half_throw + 1e-6), radius
    return True


@shared
def _is_on(ego: np.ndarray, view: np.ndarray) -> bool:
    """Whether the camera is inside the ego or fixed just outside it."""
    cos, sin = np.cos(ego[HEADING]), np.sin(ego[HEADING])
    x, y, z = view[L.EYE] - ego[X], view[L.EYE + 1] - ego[Y], view[L.EYE + 2] - ego[Z]
    beside = max(abs(x * cos + y * sin) - ego[LENGTH] / 2, abs(y * cos - x * sin) - ego[WIDTH] / 2)
    return beside < _CABIN_MARGIN and z - ego[HEIGHT] / 2 < 2 * _CABIN_MARGIN


@shared
def _aim(view: np.ndarray, k: np.ndarray, pose: np.ndarray) -> None:
    for row in range(3):
        at = L.PROJECTION + 4 * row
        for axis in range(3):
            view[at + axis] = k[row, 0] * pose[axis, 0] + k[row, 1] * pose[axis, 1] + k[row, 2] * pose[axis, 2]
            view[at + 3] -= view[at + axis] * pose[axis, 3]
        right = pose[row, 0] / k[0, 0]
        down = (pose[row, 1] - right * k[0, 1]) / k[1, 1]
        view[L.RAYS + 3 * row], view[L.RAYS + 3 * row + 1] = right, down
        view[L.RAYS + 3 * row + 2] = pose[row, 2] - right * k[0, 2] - down * k[1, 2]
        view[L.EYE + row] = pose[row, 3]
    aerial = pose[2, 3] > _AERIAL
    view[L.NEAR_PLANE], view[L.FAR_PLANE], view[L.FOCAL] = _AERIAL / 10 if aerial else NEAR, FAR, k[0, 0]
    view[L.HAZE] *= not aerial


@kernel
def describe(
    headers: np.ndarray,
    intrinsics: np.ndarray,
    poses: np.ndarray,
    actors: np.ndarray,
    counts: np.ndarray,
    riders: np.ndarray,
    extents: np.ndarray,
    height: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The views of a batch, and its actors' instances and shadows, flat. View i has the next `counts[i]` actors."""
    views = np.zeros((len(headers), L.VIEW_COLUMNS))
    instances = np.zeros((len(actors) + 1, L.INSTANCE_COLUMNS), np.float32)
    shadows = np.zeros((len(actors) + 1, L.SHADOW_COLUMNS), np.float32)
    _describe(headers, intrinsics, poses, actors, counts, riders, extents, height, width, views, instances, shadows)
    return views, instances.reshape(-1), shadows.reshape(-1)


@hot_kernel
def _describe(
    headers: np.ndarray,
    intrinsics: np.ndarray,
    poses: np.ndarray,
    actors: np.ndarray,
    counts: np.ndarray,
    riders: np.ndarray,
    extents: np.ndarray,
    height: int,
    width: int,
    views: np.ndarray,
    instances: np.ndarray,
    shadows: np.ndarray,
) -> None:
    first = shadow = 0
    for number in range(len(headers)):
        view, end = views[number], first + counts[number]
        for column in range(L.HEADER_COLUMNS):
            view[column] = headers[number, column]
        _aim(view, intrinsics[number], poses[number])
        hidden = -1
        if riders[number] >= 0:
            ego = actors[first + riders[number]]
            view[L.HEADLAMPS], view[L.HEADLAMPS + 1] = ego[X], ego[Y]
            view[L.HEADLAMPS + 2], view[L.HEADLAMPS + 3] = np.cos(ego[HEADING]), np.sin(ego[HEADING])
            if _is_on(ego, view):
                hidden = first + riders[number]
        drawn = first + (hidden >= 0)
        view[L.FIRST_ACTOR], view[L.ACTOR_COUNT], view[L.FIRST_SHADOW] = drawn, end - drawn, shadow
        for row in range(first, end):
            if row == hidden:
                continue
            _dress(actors[row], int(view[L.PAINT_SEED]), extents, instances[drawn])
            drawn += 1
            shadow += _shadow(actors[row], view, height, width, shadows[shadow])
        view[L.SHADOW_COUNT], first = shadow - view[L.FIRST_SHADOW], end


def sun_view(header: np.ndarray) -> np.ndarray:
    """The view along the sunbeams whose pixel centres are the points of the shadow grid."""
    _, x, y, density, rows, _ = header[L.SHADOW_GRID : L.SHADOW_GRID + L.GRID_ENTRIES]
    view = np.zeros(L.VIEW_COLUMNS)
    view[: L.HEADER_COLUMNS] = header
    # Its y runs against the world's, as any camera's does from above; `cast_shadows` flips the rows back.
    view[L.PROJECTION : L.PROJECTION + 12] = (
        *(density, 0, -density * header[L.SHEAR], 0.5 - density * x),
        *(0, -density, density * header[L.SHEAR + 1], rows - 0.5 + density * y),
        *(0, 0, -L.SUN_PERSPECTIVE, 1),
    )
    view[L.NEAR_PLANE], view[L.FAR_PLANE], view[L.FOCAL] = 0.999, 1.0, 100.0
    view[L.FIRST_INSTANCE] = header[L.FLAT_COUNT]
    return view


@kernel
def bin_strokes(strokes: np.ndarray, x: float, y: float, density: float, rows: int, columns: int) -> tuple:
    """For each cell of a grid, the strokes near it: where its list starts (cells + 1), and the lists end to end."""
    starts = np.zeros(rows * columns + 2, np.int64)
    members = np.zeros(0, np.int64)
    for filling in (False, True):  # count, then fill
        for number in range(len(strokes)):
            stroke = strokes[number]
            left, low, cos, sin = (stroke[0] - x) * density, (stroke[1] - y) * density, stroke[2], stroke[3]
            length, slack = stroke[L.LENGTH] * density, (abs(cos) + abs(sin)) / 2
            half = (stroke[L.HALF_WIDTH] + L.STROKE_MARGIN) * density + slack
            right, high = left + cos * length, low + sin * length
            for row in range(max(int(min(low, high) - half), 0), min(int(max(low, high) + half) + 1, rows)):
                for column in range(
                    max(int(min(left, right) - half), 0), min(int(max(left, right) + half) + 1, columns)
                ):
                    dx, dy = column + 0.5 - left, row + 0.5 - low
                    if (
                        abs(dy * cos - dx * sin) <= half
                        and abs(dx * cos + dy * sin - length / 2) <= length / 2 + slack + 0.02
                    ):
                        cell = row * columns + column
                        if filling:
                            members[starts[cell + 1]] = number
                        starts[cell + (1 if filling else 2)] += 1
        if not filling:
            for cell in range(1, len(starts)):
                starts[cell] += starts[cell - 1]
            members = np.zeros(starts[-1], np.int64)
    return starts[:-1], members
