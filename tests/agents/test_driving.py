import math

import numpy as np
import pytest
import shapely
from helpers import drive
from hypothesis import given
from hypothesis import strategies as st

from dreamland import Actor, Scene, SemanticClass
from dreamland.agents import driving, expert_action
from dreamland.agents.driving.boxes import Box, gap
from dreamland.agents.driving.lanes import END_OF_WAY, connect, place_on_arc, pose_on_arc
from dreamland.simulators.adapter import Report
from dreamland.simulators.metadrive.situation import Course, DriveSituation
from dreamland.world import geometry
from dreamland.world.actors import to_table

NO_PIXELS = {"channels": (), "renderer": "sim"}
NORTH = math.pi / 2
ANGLES = st.floats(-math.pi, math.pi)


def outcome(env, scenario, policy=expert_action):
    """The last `info` of an episode."""
    env.reset(seed=0, options={"scenario": scenario})
    while True:
        _, _, terminated, truncated, info = env.step(policy(env))
        if terminated or truncated:
            return info


def car(number, x, y, heading=0.0, speed=0.0):
    return Actor(number, SemanticClass.CAR, (x, y, 0.6), heading, (4.5, 1.85, 1.2), speed)


def controls(others, lanes=1, arcs=(), ego=None):
    """What the expert does at 8.5 m/s, at the origin, in the leftmost lane of a road along x."""
    middles = [(-50.0, -3.5 * lane, 0.0, 0.0, 200.0) for lane in range(lanes)]
    road = {"arc": middles[0], "lanes": lanes, "lane_width": 3.5, "divided": False}
    network = {"arcs": np.array([*middles, *arcs]), "route": [road]}
    scene = Scene(shapely.Polygon(), np.array([[-50.0, 0], [150, 0]]))
    actors = to_table([ego or car(1, 0, 0, speed=8.5), *others])
    report = Report(**dict.fromkeys(Report._fields) | {"actors": actors, "info": {"route_completion": 0.25}})
    return driving.drive(DriveSituation(Course(scene, 0.1, road_map={"network": network}), 0, report, report))


@given(ANGLES, st.sampled_from([0, 0.08, -0.08, 0.02, -0.02]), st.floats(0, 25), st.floats(-4, 4))
def test_arcs_agree_with_small_steps_along_them(heading, curvature, along, left):
    arc = np.array([3, -7, heading, curvature, 25.0])
    step_headings = heading + curvature * along * (np.arange(1000) + 0.5) / 1000
    walked = arc[:2] + geometry.directions(step_headings).sum(axis=0) * along / 1000
    x, y, end_heading = pose_on_arc(arc, along)
    np.testing.assert_allclose([x, y], walked, atol=1e-4)
    beside = walked + left * geometry.directions(end_heading + NORTH)
    np.testing.assert_allclose(place_on_arc(arc, *beside), [along, left], atol=1e-3)


@given(st.floats(-7, 7), st.floats(-7, 7), ANGLES, ANGLES)
def test_the_gap_between_boxes_agrees_with_shapely(x, y, heading, other_heading):
    box = Box(0.0, 0.0, math.cos(heading), math.sin(heading), 2.25, 0.9)
    other = Box(x, y, math.cos(other_heading), math.sin(other_heading), 3.0, 0.4)
    centres = np.array([[0, 0], [x, y]])
    polygons = geometry.rectangles(centres, np.array([heading, other_heading]), np.array([[4.5, 1.8], [6, 0.8]]))
    distance = shapely.distance(*polygons)
    # Corner to corner, the gap along a side is the shorter, by at most the diagonal of a square.
    assert distance / math.sqrt(2) - 1e-9 <= max(gap(box, other), 0) <= distance + 1e-9


def test_a_fork_gives_a_way_for_each_branch():
    approach = (0, 0, 0, 0, 20)
    onward = (20, 0, 0, 0, 20)
    turn = (20, 0, 0, 0.1, 15)
    oncoming = (20, 0, math.pi, 0, 20)
    lanes = connect(np.array([approach, onward, turn, oncoming], float))
    from_approach = slice(lanes.first_ways[0], lanes.first_ways[1])
    assert lanes.ways[from_approach, :3].tolist() == [[0, 1, END_OF_WAY], [0, 2, END_OF_WAY]]
    assert lanes.chances[from_approach].tolist() == [0.5, 0.5]


def test_it_yields_to_an_oncoming_car_only_where_that_can_turn_across():
    oncoming = car(2, 36, 3.5, heading=math.pi, speed=8.3)
    approach = (80, 3.5, math.pi, 0, 53)
    onward = (27, 3.5, math.pi, 0, 80)
    turn = (27, 3.5, math.pi, 1 / 12, 19)
    assert controls([oncoming], arcs=[approach, onward]) == pytest.approx([0, 0], abs=1e-6)
    assert controls([oncoming], arcs=[approach, onward, turn])[1] < -0.1


def test_it_passes_a_standing_car_unless_the_next_lane_is_taken_or_absent():
    standing = car(2, 25, 0)
    steering, throttle = controls([standing], lanes=2)
    assert steering < -0.1 and throttle >= 0
    for lanes, others in ((1, [standing]), (2, [standing, car(3, 0, -3.5, speed=8.3), car(4, -9, -3.5, speed=8.3)])):
        steering, throttle = controls(others, lanes=lanes)
        assert steering == pytest.approx(0) and throttle < -0.1


def test_it_keeps_the_lane_that_it_is_handed():
    assert controls([], lanes=3, ego=car(1, 0, -7, speed=8.5)) == pytest.approx([0, 0], abs=1e-6)


def test_it_gets_through_busy_crossroads_where_a_heedless_driver_crashes(make):
    def heedless(env):
        situation = env.unwrapped.simulator.situations()[0]
        alone = situation.now._replace(actors=situation.now.actors[:1])
        return driving.drive(situation._replace(now=alone))

    env = make(map="X", traffic_density=0.3, **NO_PIXELS)
    assert outcome(env, 14, heedless)["crash_vehicle"]
    for scenario in (5, 9, 14, 17):
        assert outcome(env, scenario)["is_success"], scenario


def test_it_passes_an_obstacle_that_stops_a_driver_who_goes_straight_or_brakes(make):
    env = make(map="S", traffic_density=0, accident_prob=1, horizon=250, **NO_PIXELS)
    assert outcome(env, 2)["is_success"]
    straight = outcome(env, 2, lambda env: [0, 0.5])
    assert straight["crash"] and not straight["is_success"]
    braking = outcome(env, 2, lambda env: [0, -1])
    assert braking["max_step"] and not braking["is_success"]


@pytest.mark.parametrize(
    "options",
    [
        {"map": "yBY$"},  # lanes that end, a single track and a tollgate
        {"map": "O", "vehicle_config": {"vehicle_model": "xl"}},
        {"map": "C", "discrete_action": True, "discrete_steering_dim": 3, "discrete_throttle_dim": 3},
    ],
    ids=["narrows", "truck", "discrete"],
)
def test_it_arrives_with_other_settings(make, options):
    assert outcome(make(traffic_density=0, **options, **NO_PIXELS), 0)["is_success"]


def test_it_takes_over_from_a_swerve_and_reads_nothing_but_the_situation(make):
    env = make(map="S", traffic_density=0, **NO_PIXELS)
    env.reset(seed=0, options={"scenario": 0})
    drive(env, 40)
    to_the_middle = 1 if env.unwrapped.ego.position[1] < 3.5 else -1
    for _ in range(5):
        env.step([0.4 * to_the_middle, 1])
    handed_over = env.unwrapped.simulator.situations()[0]
    assert abs(env.unwrapped.ego.heading) > 0.2
    actions, results = drive(env, 300)
    assert results[-1][4]["is_success"]
    np.testing.assert_allclose(driving.drive(handed_over), actions[0], atol=1e-6)
