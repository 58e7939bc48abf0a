"""Bodies for actors whose motion is given, and not simulated."""

from __future__ import annotations

import itertools
import math

import numpy as np
from metadrive.component.lane.abs_lane import AbstractLane
from metadrive.constants import CollisionGroup
from metadrive.engine.core.physics_world import PhysicsWorld
from metadrive.engine.physics_node import BaseRigidBodyNode
from metadrive.utils.math import Vector
from panda3d.bullet import BulletBoxShape
from panda3d.core import NodePath, Vec3

_MASS = 1e7  # kg; nothing moves it off its course
_HALF_HEIGHT = 4.0  # m above and below the ground, so that Bullet never lifts a car over it
_NUMBERS = itertools.count()


class ScriptedBody:
    """An upright box that vehicles hit and lidar sees. It passes through the ground and through others of its kind.

    It has as much of a MetaDrive object as the engine and the drivers use, and takes a tenth of the time to make.

    Args:
        kind: a `MetaDriveType`, which decides what kind of crash it makes.
        length, width: in metres.
        lane: that other drivers take it to be in.
    """

    COST_ONCE = False  # every step of a contact counts
    crashed = False

    def __init__(self, kind: str, length: float, width: float, lane: AbstractLane | None = None) -> None:
        self.id = f"scripted {next(_NUMBERS)}"
        self.name = self.id
        self.kind = kind
        self.LENGTH = length
        self.WIDTH = width
        self.lane = lane
        self._node = BaseRigidBodyNode(self.name, kind)
        self._node.addShape(BulletBoxShape(Vec3(length / 2, width / 2, _HALF_HEIGHT)))
        self._node.setMass(_MASS)
        self._node.setFriction(0.0)
        self._node.setLinearFactor(Vec3(1, 1, 0))
        self._node.setAngularFactor(Vec3(0, 0, 0))
        self._node.setDeactivationEnabled(False)
        self._node.setIntoCollideMask(CollisionGroup.InvisibleWall)
        self.origin = NodePath(self._node)

    def place(self, x: float, y: float, heading: float, velocity: tuple[float, float]) -> None:
        """Put it somewhere, with the velocity (m/s) that it keeps through the next step."""
        self.position = Vector((x, y))
        self.heading_theta = heading
        self._velocity = velocity
        self.origin.setPosHpr(x, y, 0.0, math.degrees(heading), 0.0, 0.0)
        self._node.setLinearVelocity(Vec3(*velocity, 0.0))

    @property
    def velocity_km_h(self) -> np.ndarray:
        return np.array(self._velocity) * 3.6

    @property
    def speed_km_h(self) -> float:
        return math.hypot(*self._velocity) * 3.6

    @property
    def bounding_box(self) -> list[np.ndarray]:
        """Its corners."""
        forward = np.array([math.cos(self.heading_theta), math.sin(self.heading_theta)])
        ahead = forward * self.LENGTH / 2
        aside = np.array([-forward[1], forward[0]]) * self.WIDTH / 2
        return [np.add(self.position, way) for way in (ahead + aside, ahead - aside, -ahead - aside, aside - ahead)]

    def attach_to_world(self, parent: NodePath, physics_world: PhysicsWorld) -> None:
        self._world = physics_world.dynamic_world
        self.origin.reparentTo(parent)
        self._world.attach(self._node)

    def destroy(self) -> None:
        self._world.remove(self._node)
        self.origin.removeNode()
        self._node.destroy()
