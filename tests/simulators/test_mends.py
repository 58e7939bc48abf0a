"""MetaDrive's faults that the worker mends."""

import numpy as np
import pytest
import shapely

from dreamland.agents import expert_action


@pytest.mark.parametrize("blocks", ["Cr", "CR"])
def test_no_solid_line_crosses_the_route_at_a_ramp_after_a_bend(make, blocks):
    env = make(channels=(), map=blocks, traffic_density=0.0)
    for scenario in range(6):
        env.reset(options={"scenario": scenario})
        scene = env.unwrapped.episode.scene
        solid = shapely.MultiLineString([marking.points for marking in scene.markings if not marking.dashed])
        assert solid.distance(shapely.LineString(scene.route)) > 1.6
    ended = False
    while not ended:
        _, _, terminated, truncated, info = env.step(expert_action(env))
        ended = terminated or truncated
    assert info["arrive_dest"]


def test_a_braked_car_stops_and_stands(make):
    env = make(channels=(), traffic_density=0.0)
    for action in [(0.0, -1.0), (1.0, -1.0), (0.0, -0.3), (0.0, 0.0)]:
        env.reset(options={"scenario": 1})
        for _ in range(3):
            env.step([0.0, 1.0])
        for _ in range(40):
            env.step(action)
        stopped = env.unwrapped.ego
        for _ in range(100):
            info = env.step(action)[4]
        ego = env.unwrapped.ego
        np.testing.assert_allclose([*ego.position, ego.heading], [*stopped.position, stopped.heading], atol=1e-3)
        assert info["velocity"] < 1e-3
