"""What tells a driver the way, and what scores the drive."""

import gymnasium as gym
import numpy as np
import pytest
import shapely
from gpus import mock_gpu
from gymnasium.vector import AutoresetMode
from helpers import ORIGIN, STEPS, drive, made_up_scenario, write_pickle

from dreamland import SemanticClass
from dreamland.agents import expert_action
from dreamland.cities import Layout, Road, build_city
from dreamland.envs.route_overlay import ROUTE_COLOUR, Routes, paint_routes
from dreamland.simulators.metadrive.progress import DrivingScorer, RouteFollower
from dreamland.simulators.recordings.junctions import find_junctions, find_stop_lines
from dreamland.world import geometry
from dreamland.world.actors import ACTOR, LightState
from dreamland.world.camera import Rig, top_down_mount
from dreamland.world.lanes import Turn
from dreamland.world.layers import Layers

WORDS = np.array(["left", "straight", "right"])


def manoeuvres(env, scenario):
    """The expert's drive. For each junction, the command's word and the degrees that the car turned left within it."""
    env.reset(seed=0, options={"scenario": scenario})
    found = []
    commands = []
    inside = False
    for _ in range(3000):
        observation, _, terminated, _, info = env.step(expert_action(env))
        command = observation["command"]
        commands.append(command)
        heading = env.unwrapped.ego.heading
        was_inside = inside and (command[:3] == commands[-2][:3]).all()
        inside = command[:3].any() and command[3] == 0
        if inside and not was_inside:
            found.append([WORDS[command[:3].argmax()], heading, 0.0])
        if inside:
            found[-1][2] = np.degrees(np.angle(np.exp(1j * (heading - found[-1][1]))))
        if terminated:
            break
    assert info["is_success"]
    assert info["driving_score"] == 100
    return [(word, turned) for word, _, turned in found], np.array(commands)


def test_the_command_is_the_turn_that_the_route_takes_at_crossroads_and_t_junctions(make):
    env = make(channels=("command",), map="XT", traffic_density=0)
    words = set()
    for scenario in range(4):
        found, commands = manoeuvres(env, scenario)
        assert len(found) == 2
        for word, turned in found:
            assert turned == pytest.approx({"left": 90, "straight": 0, "right": -90}[word], abs=35)
            words.add(word)
        assert commands[0, 3] == pytest.approx(0.45, abs=0.01)  # the car starts 5 m along a road of 50 m
        assert commands[-1, :3].sum() == 0
        assert commands[-1, 3] == pytest.approx(0.05, abs=0.015)  # it arrives 5 m short of the goal
    assert words == set(WORDS)


def test_the_command_means_the_same_in_a_city(closed):
    env = closed(gym.make("DreamlandCityDrive-v0", channels=("command",), vehicles=0, pedestrians=0, device="cpu"))
    found = [manoeuvre for scenario in range(10) for manoeuvre in manoeuvres(env, scenario)[0]]
    assert {word for word, _ in found} == set(WORDS)
    for word, turned in found:
        least, most = {"left": (20, 150), "straight": (-40, 40), "right": (-150, -20)}[word]
        assert least < turned < most


@pytest.mark.parametrize("side", ["right", "left"])
def test_turning_round_at_a_dead_end_is_announced(closed, side):
    street = Road(shapely.LineString([(-70, 0), (70, 0)]), 7.0, "street")
    city = build_city(Layout((-120, -50, 120, 50), (), (street,), roads_follow_lanes=True), driving_side=side)
    env = closed(gym.make("DreamlandCityDrive-v0", city=city, channels=("command",), vehicles=0, pedestrians=0))
    found, _ = manoeuvres(env, 0)
    assert {word for word, _ in found} == {"right": {"left"}, "left": {"right"}}[side]
    assert all(abs(turned) > 150 for _, turned in found)


def test_a_roundabout_is_entered_to_the_right_followed_and_left_to_the_right(make):
    env = make(channels=("command",), map="O", traffic_density=0)
    for scenario in range(3):
        found, _ = manoeuvres(env, scenario)
        assert found[0][0] == found[-1][0] == "right"
        route = env.unwrapped.scene.route
        quarters_left = round(geometry.headings(route[-1] - route[-2]) / (np.pi / 2))
        assert [word for word, _ in found[1:-1]] == ["straight"] * (quarters_left + 1)


def test_ramps_are_passed_straight_on_and_bends_and_bottlenecks_are_no_junctions(make):
    found, _ = manoeuvres(make(channels=("command",), map="rCRSyY", traffic_density=0), scenario=0)
    assert [word for word, _ in found] == ["straight", "straight"]


def test_a_batch_has_each_envs_command_and_its_last_one(make_vec):
    envs = make_vec(
        2, channels=("command",), horizon=30, prefetch=False, autoreset_mode=AutoresetMode.SAME_STEP, map="X"
    )
    first, _ = envs.reset(seed=0)
    for _ in range(30):
        observation, _, _, _, info = envs.step([[0, 1], [0, -1]])
    assert observation in envs.observation_space
    moved, stood = (final["command"][3] for final in info["final_obs"])
    assert stood == pytest.approx(first["command"][1, 3], abs=1e-3)
    assert 100 * (stood - moved) == pytest.approx(2.9 * 3**2 / 2, abs=1.3)


def test_a_follower_tells_apart_the_two_times_that_a_route_passes_a_place():
    route = np.array([[0.0, 0], [100, 0], [100, 50], [50, 50], [50, -50]])
    follower = RouteFollower(route)
    distances = np.arange(0, 300, 1.3)
    found = [follower.locate(x, y) for x, y in geometry.points_along(route, distances)]
    np.testing.assert_allclose(found, distances, atol=0.25)  # it cuts the corners


def score_after(*steps):
    scorer = DrivingScorer(dt=0.1)
    flags = ["crash_human", "crash_vehicle", "crash_object", "crash_building", "out_of_road", "arrive_dest"]
    for step in steps:
        score = scorer.note(dict.fromkeys(flags, False) | {"route_completion": 0.5} | step)
    return score


def test_a_collision_counts_once_for_each_contact():
    hit = {"crash_vehicle": True}
    assert score_after({}) == 50
    assert score_after(*[hit] * 40, {}, {}, hit) == pytest.approx(50 * 0.6)
    assert score_after(hit, *[{}] * 15, hit) == pytest.approx(50 * 0.6**2)
    assert score_after(hit | {"crash_human": True}, {"crash_object": True}) == pytest.approx(50 * 0.6 * 0.5 * 0.65)
    assert score_after(hit, {"arrive_dest": True}) == pytest.approx(60)
    assert score_after({}, {"route_completion": 0.7, "out_of_road": True}) == pytest.approx(70 * 0.8)


def test_a_crash_in_metadrive_costs_its_share_of_the_score(make):
    env = make(channels=("state",), map="SSSS", hazard="hard-brake", traffic_density=0)
    env.reset(seed=0)
    terminated = False
    while not terminated:
        _, _, terminated, _, info = env.step([0, 0.4])
    assert info["crash_vehicle"]
    assert info["driving_score"] == pytest.approx(60 * info["route_completion"])


def recorded_env(make, tmp_path, red_steps):
    """The stop line is 24 m ahead, where the recorded driver is at step 30. A street crosses 8 m past it."""
    scenario = made_up_scenario()
    scenario["tracks"] = {"ego": scenario["tracks"]["ego"]}
    states = ["LANE_STATE_STOP" if step in red_steps else "LANE_STATE_GO" for step in range(STEPS)]
    scenario["dynamic_map_states"]["through"]["state"]["object_state"] = states
    across = ORIGIN + np.array([[32.0, -30, 0], [32, 30, 0]])
    scenario["map_features"]["across"] = {"type": "LANE_SURFACE_STREET", "polyline": across}
    return make(channels=("command",), scenarios=write_pickle(tmp_path / "sd_drive.pkl", scenario))


def test_running_a_recorded_red_light_counts_once(make, tmp_path):
    env = recorded_env(make, tmp_path, red_steps=range(27))
    observation, _ = env.reset(seed=0)
    np.testing.assert_allclose(observation["command"], [0, 1, 0, 0.25], atol=0.02)
    infos = [env.step([0, 1])[4]]
    while not infos[-1]["arrive_dest"]:
        infos.append(env.step([0, 1])[4])
    assert sum(info["red_light"] for info in infos) == 1
    assert infos[-1]["driving_score"] == pytest.approx(70)

    env.reset(seed=0)
    _, results = drive(env, 200)
    assert results[-1][4]["driving_score"] == 100


def quarter_turn(side):
    """From (20, 0), heading along x, with a radius of 10 m; to the left if `side` is 1."""
    angles = np.linspace(0, np.pi / 2, 20)
    return np.column_stack([20 + 10 * np.sin(angles), side * 10 * (1 - np.cos(angles))])


THROUGH_CROSSROADS = {
    Turn.LEFT: np.vstack([[0, 0], quarter_turn(1), [30, 40]]),
    Turn.STRAIGHT: np.array([[0.0, 0], [20, 0], [70, 0]]),
    Turn.RIGHT: np.vstack([[0, 0], quarter_turn(-1), [30, -40]]),
}


@pytest.mark.parametrize("turn", THROUGH_CROSSROADS)
def test_a_recorded_route_finds_its_junction_and_its_own_light(turn):
    route = THROUGH_CROSSROADS[turn]
    lanes = [geometry.points_along(way, np.arange(20.0, 45)) for way in THROUGH_CROSSROADS.values()]
    headings = [geometry.headings(np.gradient(lane, axis=0)) for lane in lanes]
    (junction,) = find_junctions(route, np.concatenate(lanes), np.concatenate(headings))
    assert junction.turn == turn
    assert junction.start == pytest.approx(20, abs=4)

    states = np.full((50, 3), LightState.GREEN)
    states[:3] = np.where(np.eye(3), LightState.RED, LightState.GREEN)  # each light is red at its own step
    schedule = np.arange(50.0)
    (stop_line,) = find_stop_lines(route, schedule, lanes, states)
    assert stop_line.along == pytest.approx(20)
    assert np.flatnonzero(stop_line.red).tolist() == [list(THROUGH_CROSSROADS).index(turn)]
    assert find_stop_lines(route, schedule, lanes, np.full((50, 3), LightState.RED)) == []  # a turn on red


def test_a_bend_in_a_recorded_road_is_no_junction():
    route = THROUGH_CROSSROADS[Turn.LEFT]
    oncoming = shapely.get_coordinates(shapely.LineString(route).offset_curve(3.2).segmentize(1.0))[::-1]
    lanes = [geometry.points_along(route, np.arange(60.0)), oncoming]
    headings = [geometry.headings(np.gradient(lane, axis=0)) for lane in lanes]
    assert find_junctions(route, np.concatenate(lanes), np.concatenate(headings)) == []


def is_route(image):
    return (image == ROUTE_COLOUR).all(axis=-1)


@pytest.mark.parametrize("size", [(16, 16), (90, 140), (301, 200)])
def test_the_painted_pixels_are_those_that_the_camera_sees_on_the_route(size):
    rng = np.random.default_rng(0)
    egos = np.zeros(4, ACTOR)
    egos["x"], egos["y"], egos["heading"] = rng.uniform(-5, 5, (3, 4)) + np.array([[900], [-400], [0]])
    routes = Routes(4)
    lines = []
    for env, steps in enumerate((30, 200, 8, 90)):
        lines.append(
            np.array([900, -400]) + np.cumsum(geometry.directions(np.cumsum(rng.normal(0, 0.1, steps))), axis=0)
        )
        routes.set(env, lines[-1])
    semantic = np.full((4, *size), SemanticClass.ROAD, np.uint8)
    views = Layers(np.zeros((4, *size, 3), np.uint8), None, semantic, None)
    paint_routes(views, routes.points, egos)

    half_width = max(0.5, 0.71 * 60 / size[0])
    for image, ego, line in zip(views.image, egos, lines, strict=True):
        (camera,) = Rig(top_down_mount(size), size).place(ego)
        ground = camera.unproject(np.full(size, 600.0))[..., :2]
        distance = shapely.distance(shapely.LineString(line), shapely.points(ground))
        assert is_route(image).any()
        assert is_route(image)[distance < half_width - 0.15].all()
        assert not is_route(image)[distance > half_width + 0.15].any()


def test_the_route_runs_under_the_car_and_is_in_no_other_channel(env):
    observation, _ = env.reset(seed=0, options={"scenario": 1})
    route = is_route(observation["top_down"])
    assert route[50:62, 127:129].all()  # 4 to 9 m ahead
    assert not route[68:76].any()
    assert not is_route(observation["image"]).any()


def test_a_batch_shows_the_same_routes_on_a_gpu_and_in_its_last_frames(make, make_vec):
    options = {"channels": ("top_down",), "size": (48, 48), "renderer": "sim", "horizon": 1}
    single = make(**options)
    with mock_gpu() as driver:
        envs = make_vec(2, **options, device="cuda", prefetch=False, autoreset_mode=AutoresetMode.SAME_STEP)
        envs.reset(seed=3)
        observation, _, _, _, info = envs.step(np.zeros((2, 2)))
    assert driver.drew
    for number in range(2):
        single.reset(seed=3 + number)
        last = single.step([0, 0])[0]["top_down"]
        assert is_route(last).any()
        np.testing.assert_array_equal(info["final_obs"][number]["top_down"], last)
        np.testing.assert_array_equal(observation["top_down"][number], single.reset()[0]["top_down"])
