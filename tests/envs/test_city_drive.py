"""The task of `DreamlandCityDrive-v0`."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
import shapely
from gymnasium.utils.env_checker import check_env
from helpers import assert_same

from dreamland import SemanticClass as Kind
from dreamland.agents import expert_action
from dreamland.cities import Building, Layout, Road, build_city
from dreamland.cities.opening import open_city
from dreamland.cities.space.obstacles import plan_of, triangles_of
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, xy

ID = "DreamlandCityDrive-v0"
BLIND = {"channels": (), "renderer": "sim"}


@pytest.fixture
def make(closed):
    return lambda **options: closed(gym.make(ID, **{"device": "cpu"} | options))


@pytest.fixture
def make_vec(closed):
    return lambda count, **options: closed(gym.make_vec(ID, count, **BLIND | options))


def first_episodes(envs, act, seed=0):
    """Each env's last info of its first episode, with its return, and in `ever` the flags that it ever had."""
    observation, _ = envs.reset(seed=seed)
    rows = [{"return": 0.0, "ever": set()} for _ in range(envs.num_envs)]
    running = np.ones(envs.num_envs, bool)
    while running.any():
        observation, reward, terminated, truncated, info = envs.step(act(envs, observation))
        np.testing.assert_allclose(sum(info[key] for key in info if key.startswith("reward_")), reward)
        for env in np.flatnonzero(running):
            rows[env]["return"] += reward[env]
            if info["cost"][env] or info["hazard"][env]:
                rows[env]["ever"] |= {
                    key for key in info if key[0] != "_" and info[key].dtype == bool and info[key][env]
                }
        for env in np.flatnonzero(running & (terminated | truncated)):
            rows[env] |= {key: info[key][env] for key in info} | {"actors": envs.unwrapped.members[env].actor_table}
        running &= ~(terminated | truncated)
    return rows


def expert(envs, _):
    return expert_action(envs)


def holding(speed):
    """It steers as the expert does, and heeds nothing."""

    def act(envs, observation):
        now = (observation["state"][:, 0] * 81 - 1) / 3.6
        return np.column_stack([expert_action(envs)[:, 0], np.clip(speed - now, -0.2, 1)])

    return act


def test_the_checkers_pass(make):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    channels = ("image", "depth", "semantic", "instance", "top_down", "lidar", "command")
    check_env(make(channels=channels, size=(36, 64)).unwrapped)
    check_for_sb3(make(size=(36, 64), discrete_action=True))


def test_bad_drivers_score_under_30_and_earn_less_than_the_expert(make_vec):
    envs, rng = make_vec(32), np.random.default_rng(0)
    drivers = {
        "expert": expert,
        "brake": lambda *_: np.tile([0, -1], (32, 1)),
        "straight": lambda *_: np.tile([0, 0.3], (32, 1)),
        "random": lambda *_: rng.uniform(-1, 1, (32, 2)),
        "reckless": holding(20),
    }
    results = {name: first_episodes(envs, act) for name, act in drivers.items()}
    scores = {name: np.mean([row["driving_score"] for row in rows]) for name, rows in results.items()}
    returns = {name: np.mean([row["return"] for row in rows]) for name, rows in results.items()}
    assert scores.pop("expert") > 95 and max(scores.values()) < 30
    assert 0.3 * returns.pop("expert") > max(returns.values())
    assert all(row["max_step"] and not row["infractions"] for row in results["brake"])
    assert any("speeding" in row["ever"] for row in results["reckless"])


def test_routes_are_200_to_800_m_on_the_road_and_the_splits_share_no_start(make_vec):
    city = open_city(0, driving=True)
    road = plan_of(city, ("roads", "crossings")).buffer(0.01)
    starts = {}
    for split in ("train", "test"):
        envs = make_vec(64, city=city, split=split, vehicles=0, pedestrians=0)
        envs.reset(seed=0)
        routes = shapely.linestrings([geometry.points_along(s.route, np.arange(802.0)) for s in envs.get_attr("scene")])
        lengths = shapely.length(routes)
        assert 198 < lengths.min() < 300 and 700 < lengths.max() <= 800 and shapely.contains(road, routes).all()
        starts[split] = set(envs.unwrapped.simulator.situations().worlds.agents["route"][:, 0, 0])
    assert not starts["train"] & starts["test"]


def test_with_no_city_the_splits_are_different_cities(make):
    scenes = []
    for split in ("train", "test"):
        env = make(split=split, **BLIND)
        env.reset(seed=0)
        scenes.append(env.unwrapped.scene.city)
    assert scenes[0].standing.shape != scenes[1].standing.shape


def test_lights_and_signs_that_are_run_cost_their_factors(make_vec):
    rows = first_episodes(make_vec(48, vehicles=0, pedestrians=0), holding(4.5))
    assert {"red_light", "stop_sign"} <= set().union(*(row["ever"] for row in rows))
    arrived = [row for row in rows if row["is_success"]]
    assert len(arrived) > 40
    for row in arrived:
        count = row["infractions"]
        possible = [100 * 0.7**lights * 0.8 ** (count - lights) for lights in range(count + 1)]
        assert np.isclose(row["driving_score"], possible).any()


def test_traffic_does_not_drive_into_an_agent_that_ran_a_light_and_stands_in_its_way(make_vec):
    count = 512
    envs = make_vec(count, state="traffic", vehicles=80, pedestrians=0)
    observation, _ = envs.reset(seed=0)
    steps_past_red = np.zeros(count)
    steps_standing = np.zeros(count)
    running = np.ones(count, bool)
    has_stood = np.zeros(count, bool)
    for _ in range(500):
        state = observation["state"]
        is_first_at_red = (state[:, 17] == 1) & (state[:, 16] < 0.4) & (state[:, 28] > 0.15)
        goes_on = is_first_at_red | (steps_past_red > 0)
        actions = np.where(goes_on[:, None], holding(8)(envs, observation), expert_action(envs))
        actions[steps_past_red > 12, 1] = -1
        observation, _, terminated, _, info = envs.step(actions)
        steps_past_red += info["red_light"] | (steps_past_red > 0)
        steps_standing = np.where(info["velocity"] < 0.1, steps_standing + 1, 0)
        is_standing = running & (steps_standing > 3)
        assert not info["crash_vehicle"][is_standing].any()
        has_stood |= is_standing & (steps_past_red > 0)
        running &= ~terminated
    assert has_stood.sum() > 40


def test_a_crash_is_when_the_drawn_boxes_meet(make_vec):
    city = open_city(0, driving=True)
    walls = shapely.STRtree(shapely.linestrings(city.free_space.built.walls))
    drawn = shapely.union_all(shapely.polygons(triangles_of(city, ("roads", "crossings"))))
    road = drawn.buffer(1e-4).buffer(-1e-4)  # closes cracks between triangles, and leaves the kerbs where they are
    steering = np.random.default_rng(0).uniform(-0.25, 0.25, 200)
    rows = first_episodes(make_vec(200, pedestrians=150), lambda *_: np.column_stack([steering, np.full(200, 0.5)]))
    for row in rows:
        actors = row["actors"]
        ego, *others = geometry.rectangles(xy(actors), actors["heading"], footprint_sizes(actors))
        touched = set(actors["kind"][1:][shapely.intersects(ego, others)]) - {Kind.TRAFFIC_LIGHT}
        assert row["crash_human"] == (Kind.PEDESTRIAN in touched)
        assert row["crash_vehicle"] == bool(touched - {Kind.PEDESTRIAN})
        assert row["crash_object"] or not len(walls.query(ego, "intersects"))
        assert row["out_of_road"] == (not shapely.contains_xy(road, *xy(actors[0])))
        if row["crash_vehicle"] and row["infractions"] == 1:
            assert row["driving_score"] == pytest.approx(60 * row["route_completion"])
    ever = set().union(*(row["ever"] for row in rows))
    assert {"crash_human", "crash_vehicle", "crash_object", "out_of_road", "wrong_way"} <= ever


@pytest.mark.parametrize(
    ("hazard", "crash"), [("cut-in", "crash_vehicle"), ("hard-brake", "crash_vehicle"), ("pedestrian", "crash_human")]
)
def test_a_hazard_catches_a_driver_who_does_not_react_and_not_the_expert(make_vec, hazard, crash):
    envs = make_vec(20, hazard=hazard, vehicles=0, pedestrians=0, horizon=150)
    heedless, careful = (first_episodes(envs, act) for act in (holding(8), expert))
    assert all("hazard" in row["ever"] for row in heedless + careful)
    assert sum(row[crash] for row in heedless) >= 16 and not any(row["crash"] for row in careful)


def test_a_hazard_can_be_given_for_one_episode(make):
    env = make(vehicles=0, pedestrians=0, **BLIND)
    for options, expected in (({"hazard": "random"}, 1), ({}, 0)):
        env.reset(seed=0, options=options)
        assert sum(actor.id < 20_000 for actor in env.unwrapped.actors) == expected


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_env_matches_gymnasiums_own_of_single_envs(closed, mode):
    options = {"channels": ("image", "lidar", "command"), "size": (24, 32), "device": "cpu"}
    ours = closed(gym.make_vec(ID, 3, autoreset_mode=mode, **options))
    theirs = closed(gym.make_vec(ID, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **options))
    assert_same(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    endings = 0
    for action in np.random.default_rng(0).uniform((-0.1, 0.5), (0.4, 1), (100, 3, 2)):
        result = ours.step(action)
        np.testing.assert_equal(result[:4], theirs.step(action)[:4])
        endings += result[2].sum()
    assert endings >= 3


def test_agents_share_a_world_and_one_starts_again_without_the_others(make_vec):
    envs = make_vec(8, agents=4)
    envs.reset(seed=0)
    egos, others = envs.get_attr("ego"), envs.get_attr("actors")
    for env, mate in itertools.permutations(range(8), 2):
        assert (egos[mate] in others[env]) == (env // 4 == mate // 4)
    envs.reset(options={"reset_mask": np.arange(8) == 1})
    assert [before == now for before, now in zip(egos, envs.get_attr("ego"), strict=True)] == [n != 1 for n in range(8)]


def test_many_experts_in_one_world_arrive(make_vec):
    rows = first_episodes(make_vec(64, agents=32), expert)
    assert sum(row["is_success"] and not row["infractions"] for row in rows) >= 58


def test_a_state_brings_back_everything(make, make_vec):
    options = {"channels": ("image", "lidar", "top_down"), "size": (24, 32), "prompt": "random"}
    env, other = make(**options), make(**options)
    env.reset(seed=2)
    for _ in range(50):
        env.step(expert_action(env))
    state = env.unwrapped.get_state()

    def future(env):
        steps = [env.step((0.02, 0.5)) for _ in range(20)]
        return steps, len(env.unwrapped.episode.frames), env.reset()

    expected = future(env)
    other.reset(seed=9)
    for each in (env, env, other):
        each.unwrapped.set_state(state)
        np.testing.assert_equal(future(each), expected)
    with pytest.raises(ValueError, match="other options"):
        make(vehicles=3, **BLIND).unwrapped.set_state(state)

    envs = make_vec(4, agents=2, horizon=5)
    envs.reset(seed=0)
    for _ in range(5):
        envs.step(np.ones((4, 2)))
    state, expected = envs.unwrapped.get_state(), envs.step(np.ones((4, 2)))
    envs.unwrapped.set_state(state)
    np.testing.assert_equal(envs.step(np.ones((4, 2))), expected)


def test_bad_input_is_explained(make, make_vec, tmp_path):
    house = (Building(shapely.box(10, 20, 20, 30), 5.0, "house"),)
    lane = Road(shapely.LineString([(-40, 0), (40, 0)]), 7.0, "lane")
    roadless = build_city(Layout((-50, -50, 50, 50), house))
    roadless.save(tmp_path / "plot")
    with pytest.raises(ValueError, match="city has no road that a car can use"):
        make(city=roadless)
    with pytest.raises(ValueError, match="plot has no road that a car can use"):
        make(city=tmp_path / "plot")
    with pytest.raises(ValueError, match="no room for a route of 200 m"):
        make(city=build_city(Layout((-50, -50, 50, 50), house, (lane,))), **BLIND).reset()
    with pytest.raises(ValueError, match="multiple of that as num_envs"):
        make_vec(6, agents=4)
    with pytest.raises(ValueError, match="timed by one agent"):
        make_vec(4, agents=4, hazard="cut-in")
    with pytest.raises(TypeError, match="Did you mean 'vehicles'"):
        make(vehicle=3)
