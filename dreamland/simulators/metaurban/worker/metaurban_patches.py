"""Every change that the worker makes to MetaUrban (commit 6b8ff9a). It runs with none of its assets."""

from __future__ import annotations

import sys
import types
from typing import Any

from import_gate import FOR_DRAWING, ImportGate, skip_assets_and_graphics

# Length, width and height in m. MetaUrban keeps its own sizes among its assets, so these stand in for them.
FURNITURE = {
    "Tree": (2.0, 2.0, 6.0),
    "Lamp_post": (0.3, 0.3, 6.0),
    "TrashCan": (0.6, 0.6, 1.0),
    "Mailbox": (0.5, 0.6, 1.3),
    "Telephone_booth": (1.0, 1.0, 2.3),
    "FireHydrant": (0.35, 0.35, 0.8),
    "Building": (8.0, 8.0, 11.0),
    "Chair": (0.55, 0.55, 0.85),
    "Vegetation": (1.2, 1.2, 1.1),
    "Advertising_board": (1.3, 0.2, 2.3),
    "Bench": (1.8, 0.6, 0.85),
    "Traffic_sign": (0.2, 0.2, 2.8),
    "Bollard": (0.2, 0.2, 1.0),
    "Vending_machine": (0.8, 1.0, 1.9),
    "Bag": (0.4, 0.4, 0.5),
    "Table": (0.9, 0.9, 0.75),
    "Bonsai": (0.7, 0.7, 0.9),
    "Cone": (0.4, 0.4, 0.7),
    "FoodTruck": (5.0, 2.1, 2.7),
    "Bike": (1.75, 0.5, 1.7),
    "Motorcycle": (2.1, 0.8, 1.5),
}


def import_metaurban() -> None:
    """It imports torch and Stable-Baselines3 only to seed them."""

    def nothing(*_: object) -> None:
        return None

    torch = sys.modules["torch"] = types.ModuleType("torch")
    cuda = types.SimpleNamespace(is_available=nothing, manual_seed=nothing, manual_seed_all=nothing)
    vars(torch).update(cuda=cuda, device=nothing, manual_seed=nothing, Tensor=type("Tensor", (), {}))
    sys.meta_path.insert(0, ImportGate("stable_baselines3", "gdown", *FOR_DRAWING))
    import metaurban  # noqa: F401


def _run_without_assets() -> None:
    from metaurban.constants import PedestrianAssetPaths as Paths
    from metaurban.engine.base_engine import BaseEngine
    from metaurban.engine.core import engine_core
    from metaurban.manager.sidewalk_manager import AssetManager
    from metaurban.manager.traffic_manager import NewAssetPGTrafficManager

    def list_furniture(self: Any) -> None:
        from collections import defaultdict

        self.type_metainfo_dict = defaultdict(list)
        for name, (length, width, height) in FURNITURE.items():
            model = {"CLASS_NAME": name, "filename": "", "hshift": 0, "pos0": 0, "pos1": 0, "pos2": 0, "scale": 1}
            general = {"detail_type": name, "length": length, "width": width}
            self.type_metainfo_dict[name].append({**model, "height": height, "general": general})

    skip_assets_and_graphics(BaseEngine, engine_core)
    AssetManager.init_static_adj_list = list_furniture
    NewAssetPGTrafficManager.init_car_adj_list = lambda self: None
    NewAssetPGTrafficManager.original_car_ratio = property(lambda self: 1.0, lambda self, value: None)
    Paths.PEDESTRIAN_ACTORS_BATCH = [{"actor_path": "", "motion_path": {}, "height": 1.7}]
    Paths.PEDESTRIAN_ACTORS_BATCH_NUM = 1


def _keep_the_route() -> None:
    """MetaUrban builds it again at each of many reads in a step."""
    from metaurban.component.navigation_module.orca_navigation import ORCATrajectoryNavigation as Navigation

    build = Navigation.get_idm_route

    def route(self: Any, points: list, width: float = 2) -> Any:
        if getattr(self, "_built_from", None) is not points:
            self._built = build(self, points, width)
            self._built_from = points
        return self._built

    Navigation.get_idm_route = route


def _order_the_walkers() -> None:
    """The planner's answers come in a hash table's order, so each walker would jump onto another's path."""
    import bind
    from metaurban.manager.humanoid_manager import PGBackgroundSidewalkAssetsManager as Walkers

    plan = bind.demo
    before_reset = Walkers.before_reset

    def forget(self: Any) -> None:
        self._traffic_humanoids = []  # it would go on moving the last episode's, which are destroyed
        before_reset(self)

    bind.demo = lambda *arguments: dict(sorted(plan(*arguments).items()))
    Walkers.before_reset = forget


def _renew_the_world() -> None:
    """Give each episode a new Bullet world.

    Walkers are free bodies that rest on the ground and bump into things. Bullet solves contacts in the order of its
    tables of pairs, which remember the bodies of earlier episodes, and the last bits of the result depend on it.
    """
    from metaurban.constants import CollisionGroup
    from metaurban.engine.base_engine import BaseEngine
    from metaurban.engine.core.collision_callback import collision_callback
    from panda3d.bullet import BulletWorld
    from panda3d.core import PythonCallbackObject

    check_cleared = BaseEngine._object_clean_check

    def renew(engine: Any) -> None:
        check_cleared(engine)
        old = engine.physics_world.dynamic_world
        new = BulletWorld()
        CollisionGroup.set_collision_rule(new)
        new.setGravity(old.getGravity())
        old.clearContactAddedCallback()
        new.setContactAddedCallback(PythonCallbackObject(collision_callback))
        engine.physics_world.dynamic_world = new

    BaseEngine._object_clean_check = renew


def _count_people_as_people() -> None:
    """MetaUrban types walkers as vehicles, and gives no cost for hitting a person."""
    from metaurban import SidewalkDynamicMetaUrbanEnv as Env
    from metaurban.component.agents.pedestrian import base_pedestrian

    kinds = base_pedestrian.MetaUrbanType
    cost = Env.cost_function

    def with_people(env: Any, agent: str) -> tuple:
        value, info = cost(env, agent)
        if not value and env.agents[agent].crash_human:
            value = info["cost"] = env.config["crash_human_cost"]
        return value, info

    base_pedestrian.MetaUrbanType = type("WalkerType", (kinds,), {"VEHICLE": kinds.PEDESTRIAN})
    Env.cost_function = with_people


def apply() -> None:
    _run_without_assets()
    _keep_the_route()
    _order_the_walkers()
    _renew_the_world()
    _count_people_as_people()
