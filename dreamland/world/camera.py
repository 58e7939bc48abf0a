"""Pinhole cameras and rigs. A camera has x right, y down and z forward, with pixel centres at +0.5."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from dreamland.core import checks
from dreamland.world.semantics import SemanticClass
from dreamland.world.suspension import body_poses

NEAR = 0.1  # m; nothing nearer is drawn
FAR = 1000.0  # m; nothing farther is drawn, and the sky has this depth
MIN_SIDE = 16  # pixels
MAX_SIDE = 4096
MAX_CAMERAS = 16
TOP_DOWN_HEIGHT = 600.0  # m; high enough for the view to be all but orthographic
TOP_DOWN_SPAN = 60.0  # m of ground from the top of the frame to its bottom
_ROBOT_HEIGHT = 0.62  # of a named rig's, when the ego is a robot
DASHCAM = "dashcam"  # the rig that each episode draws anew, evenly from these ranges
DASHCAM_HEIGHTS = (1.15, 1.85)  # m, from a saloon's windscreen to a van's
DASHCAM_PITCHES = (math.radians(-7), math.radians(4))
DASHCAM_FOVS = (math.radians(50), math.radians(110))
_DASHCAM_STREAM = 0xCA3  # sets its random numbers apart from all else that the seed decides


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera in the world. Its x is right, y down and z forward, and pixels' centres are at +0.5."""

    intrinsics: np.ndarray  # (3, 3)
    pose: np.ndarray  # (4, 4), camera to world
    size: tuple[int, int]  # height, width
    far: float = FAR  # m; views from the air need more

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points (..., 3) as pixel x, pixel y and depth."""
        local = (np.asarray(points) - self.pose[:3, 3]) @ self.pose[:3, :3] @ self.intrinsics.T
        return np.concatenate([local[..., :2] / local[..., 2:], local[..., 2:]], axis=-1)

    def unproject(self, depth: np.ndarray) -> np.ndarray:
        """The world point (H, W, 3) of each pixel of a depth map."""
        rows, columns = np.indices(depth.shape) + 0.5
        rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(self.intrinsics).T
        return (rays * depth[..., None]) @ self.pose[:3, :3].T + self.pose[:3, 3]


@dataclass(frozen=True, eq=False)
class Mount:
    """A camera on the ego, whose frame has x forward, y left and z up from the ground below its centre."""

    position: tuple[float, float, float] = (0.8, 0.0, 1.5)
    yaw: float = 0.0  # to the left
    pitch: float = 0.0  # upwards
    roll: float = 0.0  # clockwise, seen from behind
    fov: float = math.radians(70)  # horizontal
    intrinsics: ArrayLike | None = None  # (3, 3), in pixels of the frame; replaces fov
    pose: ArrayLike | None = None  # (4, 4), camera to ego; replaces position, yaw, pitch and roll
    sprung: bool = False  # whether it pitches and rolls with the car's body

    def matrices(self, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Checked intrinsics, and the pose in the ego's frame."""
        return self._intrinsics(*size), self._pose()

    def _intrinsics(self, height: int, width: int) -> np.ndarray:
        if self.intrinsics is None:
            focal = width / 2 / math.tan(checks.number("A camera's fov, in radians,", self.fov, 0.01, 3.0) / 2)
            return np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        matrix = _array("intrinsics", self.intrinsics, (3, 3))
        if matrix[0, 0] <= 0 or matrix[1, 1] <= 0 or matrix[1, 0] != 0 or matrix[2].tolist() != [0, 0, 1]:
            raise ValueError("A camera's intrinsics must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]] with fx, fy > 0.")
        return matrix

    def _pose(self) -> np.ndarray:
        if self.pose is not None:
            pose = _array("pose", self.pose, (4, 4))
            rotation = pose[:3, :3]
            rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) and np.linalg.det(rotation) > 0
            if not rigid or pose[3].tolist() != [0, 0, 0, 1]:
                raise ValueError("A camera's pose must be a rotation and a translation, with 0, 0, 0, 1 as last row.")
            return pose
        yaw, pitch, roll = _array("yaw, pitch and roll", (self.yaw, self.pitch, self.roll), (3,))
        forward = np.array([math.cos(yaw) * math.cos(pitch), math.sin(yaw) * math.cos(pitch), math.sin(pitch)])
        level = np.array([math.sin(yaw), -math.cos(yaw), 0.0])
        right = math.cos(roll) * level + math.sin(roll) * np.cross(forward, level)
        pose = np.eye(4)
        pose[:3] = np.column_stack([right, np.cross(forward, right), forward, _array("position", self.position, (3,))])
        return pose


def _array(what: str, value: object, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"A camera's {what} must be finite numbers of shape {shape}, not {value!r}.")
    return array


def looking(
    eye: ArrayLike, target: ArrayLike, size: tuple[int, int], fov: float = math.radians(70), far: float = FAR
) -> Camera:
    """A level camera in the world, at `eye`."""
    x, y, z = np.subtract(target, eye)
    mount = Mount(tuple(np.ravel(eye)), yaw=math.atan2(y, x), pitch=math.atan2(z, math.hypot(x, y)), fov=fov)
    return Camera(*mount.matrices(size), size, far)


RIGS: dict[str, dict[str, Mount]] = {
    "front": {"front": Mount()},
    DASHCAM: {"front": Mount(sprung=True)},
    "chase": {"chase": Mount(position=(-7.5, 0.0, 3.0), pitch=-0.14)},
    "surround": {
        name: Mount(position=(0.0, 0.0, 1.6), yaw=index * math.pi / 3)
        for index, name in enumerate(("front", "front_left", "back_left", "back", "back_right", "front_right"))
    },
}


def dashcam_mount(seed: int) -> Mount:
    """The dashcam of the episode with this seed."""
    rng = np.random.default_rng([seed, _DASHCAM_STREAM])
    forward, left, _ = Mount().position
    return Mount(
        position=(forward, left, rng.uniform(*DASHCAM_HEIGHTS)),
        pitch=rng.uniform(*DASHCAM_PITCHES),
        fov=rng.uniform(*DASHCAM_FOVS),
        sprung=True,
    )


def top_down_mount(size: tuple[int, int]) -> Mount:
    """Straight down on the ego, which faces the top of the frame."""
    half_width = TOP_DOWN_SPAN * size[1] / size[0] / 2
    return Mount((0.0, 0.0, TOP_DOWN_HEIGHT), pitch=-math.pi / 2, fov=2 * math.atan(half_width / TOP_DOWN_HEIGHT))


def check_size(size: object) -> tuple[int, int]:
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise ValueError(f"size must be (height, width), not {size!r}.")
    return (
        checks.integer("The frame's height", size[0], MIN_SIDE, MAX_SIDE),
        checks.integer("The frame's width", size[1], MIN_SIDE, MAX_SIDE),
    )


class Rig:
    """Named cameras that ride on an actor.

    Args:
        cameras: a name in `RIGS`, one `Mount`, or a dict from names to mounts or to dicts of their fields.
        size: height and width of every camera's frame.
        seed: an episode's, which only the dashcam depends on.

    Attributes:
        intrinsics: (cameras, 3, 3).
        is_fixed: whether each camera keeps one calibration to the level car, in every frame of every episode.
    """

    def __init__(
        self, cameras: str | Mount | Mapping[str, Mount | Mapping], size: tuple[int, int], seed: int = 0
    ) -> None:
        self.size = check_size(size)
        named = isinstance(cameras, str)
        self._is_dashcam = named and cameras == DASHCAM
        if isinstance(cameras, Mount):
            cameras = {"front": cameras}
        elif self._is_dashcam:
            cameras = {"front": dashcam_mount(seed)}
        elif not isinstance(cameras, Mapping):
            cameras = RIGS[checks.choice("camera rig", cameras, RIGS)]
        checks.integer("The number of cameras", len(cameras), 1, MAX_CAMERAS)
        self.names = [str(name) for name in cameras]
        mounts = [_mount(name, mount) for name, mount in cameras.items()]
        if not all(isinstance(mount.sprung, bool) for mount in mounts):
            raise ValueError("A camera's sprung must be True or False.")
        self._sprung = np.array([mount.sprung for mount in mounts])
        self.is_fixed = not self._sprung.any()
        matrices = [mount.matrices(self.size) for mount in mounts]
        self.intrinsics = np.array([intrinsics for intrinsics, _ in matrices])
        self._on_car = np.array([pose for _, pose in matrices])
        self._on_robot = self._on_car.copy()
        if named:
            for pose in self._on_robot:
                pose[:3, 3] *= (0.3 if pose[0, 3] > 0 else 0.6, 1, _ROBOT_HEIGHT)  # in front, it stays within the body

    def for_episode(self, seed: int) -> "Rig":
        """The rig as it is mounted in the episode with this seed."""
        return Rig(DASHCAM, self.size, seed) if self._is_dashcam else self

    def mounts(self, riders: np.ndarray) -> np.ndarray:
        """Camera to body (cameras, N, 4, 4), when the rig rides on each of N actors."""
        is_robot = riders["kind"] == float(SemanticClass.ROBOT)
        return np.where(is_robot[:, None, None], self._on_robot[:, None], self._on_car[:, None])

    def poses(
        self, riders: np.ndarray, sways: np.ndarray | None = None, mounts: np.ndarray | None = None
    ) -> np.ndarray:
        """Camera to world (cameras, N, 4, 4), when the rig rides on each of N actors.

        Args:
            riders: (N,) rows of actor tables.
            sways: (N, 2), the pitch and roll of their bodies. By default they are level.
            mounts: in place of `self.mounts(riders)`, where the riders are in different episodes.
        """
        if mounts is None:
            mounts = self.mounts(riders)
        if sways is not None:
            mounts = np.where(self._sprung[:, None, None, None], body_poses(sways) @ mounts, mounts)
        return rider_poses(riders) @ mounts

    def place(self, rider: np.ndarray) -> list[Camera]:
        """The cameras in the world, given the row of the actor that they ride on."""
        poses = self.poses(np.reshape(rider, 1))[:, 0]
        return [Camera(matrix.copy(), pose, self.size) for matrix, pose in zip(self.intrinsics, poses, strict=True)]


def rider_poses(riders: np.ndarray) -> np.ndarray:
    """From the frame of each of N actors, as `Mount` has it, to the world: (N, 4, 4)."""
    frames = np.zeros((len(riders), 4, 4))
    frames[:, 0, 0] = frames[:, 1, 1] = np.cos(riders["heading"])
    frames[:, 1, 0] = np.sin(riders["heading"])
    frames[:, 0, 1] = -frames[:, 1, 0]
    frames[:, 2, 2] = frames[:, 3, 3] = 1
    frames[:, 0, 3] = riders["x"]
    frames[:, 1, 3] = riders["y"]
    frames[:, 2, 3] = riders["z"] - riders["height"] / 2
    return frames


def _mount(name: str, value: Mount | Mapping) -> Mount:
    if isinstance(value, Mount):
        return value
    if not isinstance(value, Mapping):
        raise ValueError(f"Camera {name!r} must be a Mount or a dict of its fields, as in {{'left': {{'yaw': 1.0}}}}.")
    for key in value:
        checks.choice("camera setting", key, [field.name for field in fields(Mount)])
    return Mount(**value)
