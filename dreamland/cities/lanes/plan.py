"""A network finished: its `Lanes`, and the paint, signs and masts that show them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.lanes.control import decide_rules
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.overlaps import linestrings
from dreamland.cities.lanes.packing import pack_lanes
from dreamland.cities.lanes.paint import paint
from dreamland.cities.lanes.posts import ARM_HEIGHT, place_posts
from dreamland.cities.lanes.walking import plan_walking
from dreamland.world.lanes import Lanes
from dreamland.world.scene import Marking


@dataclass(frozen=True, eq=False)
class StreetPlan:
    lanes: Lanes
    # These four are as in `Scene`.
    markings: tuple[Marking, ...]
    crossings: shapely.MultiPolygon
    stop_signs: np.ndarray
    masts: np.ndarray
    # For what is put beside the roads later:
    keep_clear: np.ndarray  # shapes: people's lines, the posts' feet, and what large vehicles sweep
    sight_lines: np.ndarray  # shapes: from drivers to their signals and signs, and the masts' arms


def plan_streets(network: Network, props: Sequence[Geometry] = ()) -> StreetPlan:
    """`props` are the footprints of any trees and furniture that stand beside the roads already."""
    prop_tree = shapely.STRtree(props)
    walking = plan_walking(network, prop_tree)
    posts = place_posts(network, walking, prop_tree)
    rules = decide_rules(network, posts.groups, with_stop_signs=posts.stop_signs)
    lanes = pack_lanes(network, rules, walking, posts, prop_tree)
    zebras = [crossing.zebra for crossing in walking.crossings if crossing.site.is_marked]
    masts = posts.masts.values()
    signs = posts.stop_signs.values()
    feet = shapely.points(np.reshape([mast.foot for mast in masts] + [sign.foot for sign in signs], (-1, 2)))
    sweeps = network.large_sweeps
    sight_lines = [np.array([mast.driver, mast.head, mast.foot]) for mast in masts]
    sight_lines += [np.array([sign.driver, sign.foot]) for sign in signs]
    return StreetPlan(
        lanes=lanes,
        markings=paint(network, rules, zebras),
        crossings=shapely.MultiPolygon(zebras),
        stop_signs=np.reshape([(*sign.foot, sign.heading) for sign in signs], (-1, 3)),
        masts=np.reshape([(*mast.foot, *mast.head, ARM_HEIGHT) for mast in masts], (-1, 5)),
        keep_clear=np.concatenate([walking.lines, feet, sweeps.outlines[lanes.lanes["takes_large"][sweeps.lanes]]]),
        sight_lines=linestrings(sight_lines),
    )
