"""Where each number lies in the flat tables that the kernels read."""

TEXTURE_SIZE = 256  # texels along a side

# A model: the first triangle and the count of its near and far meshes, and the centre and half sides of its box.
NEAR_MESH, FAR_MESH, CENTRE, EXTENT = 0, 2, 4, 7
MODEL_COLUMNS = 10
TRIANGLE_BITS = 12
MAX_MODEL_TRIANGLES = 1 << TRIANGLE_BITS
FAR_MESH_RADIUS = 9.0  # pixels; a model that looks smaller is drawn with its far mesh

# The first models of the library.
COUPE_MODEL, SEDAN_MODEL, HATCHBACK_MODEL, SUV_MODEL, PICKUP_MODEL, VAN_MODEL, TRUCK_MODEL, BUS_MODEL = range(8)
BICYCLE_MODEL, MOTORCYCLE_MODEL, CONE_MODEL, BARRIER_MODEL, LIGHT_MODEL, BLOCK_MODEL, ROBOT_MODEL = range(8, 15)
PEDESTRIAN_MODEL = 15
OUTFITS, GAIT_POSES = 3, 4

# An instance: a model, scaled, turned about z and moved. Its position comes first. Scenery has ACTOR 0.
COS, SIN, SCALE, MODEL, PAINT, ACTOR, SIGNAL, CLASS = 3, 4, 5, 8, 9, 12, 13, 14
INSTANCE_COLUMNS = 16

# An instance placed in a view: the columns above, a (3, 4) matrix to pixels, its triangles, its least depth, and the
# first row, end row, first column and end column that it can cover.
MATRIX, FIRST, COUNT, NEAREST, WINDOW = 16, 28, 29, 30, 31
PLACED_COLUMNS = 35

# An actor's shadow: its middle (x, y), the actor's cos, sin, half length and half width, half of the shadow's throw
# along and across the actor, 1 / that half's length, and a radius that holds it.
SHADOW_SLANT, SHADOW_RADIUS = 8, 9
SHADOW_COLUMNS = 10
SHADOW_SOFTNESS = 0.3  # m

# A stroke of paint. Its start (x, y) and direction (x, y) come first.
LENGTH, HALF_WIDTH, ALONG, PERIOD, DASH, STYLE = range(4, 10)
STROKE_COLUMNS = 10
WHITE, YELLOW, ZEBRA = range(3)
STROKE_MARGIN = 0.6  # m; a stroke is listed in the cells this near it, which is as far as it can be filtered

# A stage's header.
SUN_DIRECTION, SUN, AMBIENT, ZENITH, HORIZON, CLOUD = range(0, 18, 3)
CLOUD_COVER, CLOUD_SHIFT, HAZE, NIGHT, WET, SNOW, PAINT_SEED = range(18, 25)
SHEAR = 25  # x, y: m along the ground for each metre that a sunbeam rises
MODELS_AT, INSTANCES_AT, STROKES_AT, INSTANCE_COUNT, FLAT_COUNT = range(27, 32)  # flat instances come first
GRID_ENTRIES = 6  # where it starts in the data, its origin x and y, cells per metre, rows, columns
SHADOW_GRID, STROKE_GRID, LAMP_GRID = range(32, 50, GRID_ENTRIES)
HEADER_COLUMNS = 50

# A view: its stage's header, and then a camera.
PROJECTION = 50  # (3, 4), world to pixel x × depth, pixel y × depth, depth
EYE = 62
RAYS = 65  # (3, 3), pixel x, y, 1 to the world's direction, per metre of depth
NEAR_PLANE, FAR_PLANE, FOCAL = 74, 75, 76
HEADLAMPS = 77  # the ego's x, y, cos, sin
FIRST_INSTANCE = 81  # scenery before this is left out
FIRST_ACTOR, ACTOR_COUNT, FIRST_SHADOW, SHADOW_COUNT = range(82, 86)  # rows of the batch's tables
VIEW_COLUMNS = 86

SUN_PERSPECTIVE = 1e-7  # the sun's camera sees height z at depth 1 - z × this
