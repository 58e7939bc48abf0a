"""A city's parked cars and traffic lights, as actors."""

import numpy as np
from scipy.spatial import KDTree

from dreamland.cities import City
from dreamland.cities.space import kerbside
from dreamland.core.compiling import compiled
from dreamland.simulators.traffic.paths import light_of
from dreamland.simulators.traffic.population import END_OF_IDS, FIRST_HEAD_ID, FIRST_PARKED_ID
from dreamland.world.actors import ACTOR, HEAD_SIZE, box_sizes, xy
from dreamland.world.lanes import Lanes
from dreamland.world.semantics import SemanticClass

_LISTED_WITHIN = 120.0  # m; farther off, a car is under three pixels high in the default frame


@compiled
def _lights(network: Lanes, signals: np.ndarray, time: float) -> np.ndarray:
    return np.array([light_of(network, signal, time) for signal in signals])


def _head_table(heads: np.ndarray) -> np.ndarray:
    table = np.zeros(len(heads), ACTOR)
    table["id"] = FIRST_HEAD_ID + np.arange(len(heads)) % (FIRST_PARKED_ID - FIRST_HEAD_ID)
    table["kind"] = SemanticClass.TRAFFIC_LIGHT
    for name in ("x", "y", "z", "heading"):
        table[name] = heads[name]
    box_sizes(table)[:] = HEAD_SIZE
    return table


class Fixtures:
    def __init__(self, city: City) -> None:
        self._network = city.lanes
        self._table = np.empty(0, ACTOR)  # the lights come first, in the order of the city's `heads`
        if city.parked_cars is not None:
            cars = kerbside.as_actors(city.parked_cars)
            cars["id"] = FIRST_PARKED_ID + np.arange(len(cars)) % (END_OF_IDS - FIRST_PARKED_ID)
            self._table = np.concatenate([_head_table(city.lanes.heads), cars])
        self._tree = KDTree(xy(self._table))

    def near(self, x: float, y: float, time: float) -> np.ndarray:
        """The actor table of those in sight of a point, at a time on the signals' clock in seconds."""
        rows = np.array(self._tree.query_ball_point((x, y), _LISTED_WITHIN, return_sorted=True), int)
        table = self._table[rows]
        heads = self._network.heads[rows[rows < len(self._network.heads)]]
        if len(heads):
            table["light"][: len(heads)] = _lights(self._network, heads["signal"].copy(), time)
        return table
