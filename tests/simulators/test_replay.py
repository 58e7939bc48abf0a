"""The task on recorded drives: success, endings, bodies and lidar, and the forms that files come in."""

import warnings

import numpy as np
import pytest
import shapely
from helpers import ORIGIN, STEPS, drive, made_up_scenario, write_pickle

from dreamland import SemanticClass as Kind
from dreamland.envs import scenarios
from dreamland.envs.scenarios import Scenarios
from dreamland.simulators.recordings.recording import Recording
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, xy


def only(*names):
    data = made_up_scenario()
    data["tracks"] = {name: data["tracks"][name] for name in ("ego", *names)}
    return data


def move(track, start, velocity=(0, 0), heading=0.0):
    state = track["state"]
    state["position"][:, :2] = ORIGIN[:2] + start + np.arange(STEPS)[:, None] * 0.1 * np.array(velocity)
    state["velocity"][:] = velocity
    state["heading"][:] = heading


def play(env, action, **options):
    """Each step's reward, terminated, truncated and info, until the episode ends."""
    env.reset(seed=0, options=options)
    steps = [env.step(action)[1:]]
    while not any(steps[-1][1:3]):
        steps.append(env.step(action)[1:])
    return steps


def footprints(table):
    return geometry.rectangles(xy(table), table["heading"], footprint_sizes(table))


def test_only_a_clean_arrival_on_the_road_succeeds(make, tmp_path):
    pushed, narrow = only("follower"), only()
    move(pushed["tracks"]["follower"], (-14, 0), (12, 0))
    move(narrow["tracks"]["ego"], (0, 0), (8, 0), heading=-0.075)  # going straight ends off the road, yet within 4 m
    for name, data in {"clear": only(), "pushed": pushed, "narrow": narrow}.items():
        write_pickle(tmp_path / f"{name}.pkl", data)
    env = make(scenarios=tmp_path, channels=())

    reward, _, _, info = play(env, [0, 0.1], scenario="clear.pkl")[-1]
    assert info["is_success"] and reward == info["reward_outcome"] == 5

    steps = play(env, [0, -1], scenario="pushed.pkl")
    reward, _, _, info = steps[-1]
    assert info["arrive_dest"] and any(step[3]["crash"] for step in steps)
    assert not info["is_success"] and reward < 5

    reward, terminated, _, info = play(env, [0, 0.1], scenario="narrow.pkl")[-1]
    assert terminated and info["out_of_road"] and not info["is_success"] and reward == -5
    assert 2.9 < abs(info["lateral_dist"]) < 3.2  # the road's edge is at 3 m


def test_an_episode_is_truncated_soon_after_its_log_and_nobody_vanishes_first(make, tmp_path):
    env = make(scenarios=write_pickle(tmp_path / "a.pkl", only("bus", "walker", "cone")), channels=())
    steps = play(env, [0, -1])
    assert len(steps) == STEPS + 20 and steps[-1][1:3] == (False, True)
    assert len({len(table) for table in env.unwrapped.episode.frames}) == 1


def test_braking_wins_no_real_drive(make, real_data):
    env = make(scenarios=real_data / "scenarios" / "nuscenes_mini", channels=())
    with pytest.warns(UserWarning, match="2 of 9 drives"):
        for scene in ("0757", "0553"):
            steps = play(env, [0, -1], scenario=f"sd_nuscenes_v1.0-mini_scene-{scene}.pkl")
            assert 20 < len(steps) <= 221 and not any(step[3]["is_success"] for step in steps)


def test_seeds_leave_out_parked_drives_and_say_how_many(tmp_path, monkeypatch):
    parked = only()
    move(parked["tracks"]["ego"], (0, 0), (0.1, 0))
    for number in range(12):
        write_pickle(tmp_path / f"{number:02}.pkl", parked if number % 3 == 0 else only())
    rng = np.random.default_rng(0)
    pool = Scenarios(tmp_path, None, None, None)
    with pytest.warns(UserWarning, match="leave out 4 of 12 drives") as caught:
        drawn = {pool.draw(rng) for _ in range(100)}
    assert len(caught) == 1 and sorted(drawn) == pool.drivable == [1, 2, 4, 5, 7, 8, 10, 11]
    assert pool.numbers == list(range(12)) and pool.find("03.pkl") == 3
    with pytest.warns(UserWarning, match="parked in every drive"):
        assert Scenarios(tmp_path / "00.pkl", None, None, None).draw(rng) == 0

    read = []
    monkeypatch.setattr(scenarios, "_SAMPLE", 3)
    monkeypatch.setattr(scenarios, "is_parked", lambda path: read.append(path) or int(path.stem) % 3 == 0)
    pool = Scenarios(tmp_path, None, None, None)
    assert not read
    with pytest.warns(UserWarning, match=r"about 4 of 12 drives \(1 of 3 read\)"):
        pool.draw(rng)
    assert len(read) < 8


def test_bodies_collide_at_the_size_that_is_drawn(make, tmp_path):
    cases = {"bus": (12, 2.5, 0), "across": (12, 2.5, 1.2), "motorcycle": (2.1, 0.8, 0), "swapped": (1.8, 4.6, 0)}
    for name, (length, width, heading) in cases.items():
        data = only("bus")
        move(data["tracks"]["ego"], (0, 0), (8, 0))
        data["tracks"]["ego"]["state"]["velocity"][:] = (1, 0)
        move(data["tracks"]["bus"], (11, 0), heading=heading)
        data["tracks"]["bus"]["state"]["length"][:] = length
        data["tracks"]["bus"]["state"]["width"][:] = width
        write_pickle(tmp_path / f"{name}.pkl", data)
    env = make(scenarios=tmp_path, channels=())
    for name in cases:
        env.reset(seed=0, options={"scenario": f"{name}.pkl"})
        assert any(env.step([0, 0.01])[4]["crash"] for _ in range(90))
        ego, other = footprints(env.unwrapped.actor_table[:2])
        assert ego.distance(other) < 0.08 and ego.intersection(other).area < 0.15, name


def test_a_reactive_vehicle_has_its_logged_size_too(make, tmp_path):
    data = only("follower")
    move(data["tracks"]["follower"], (-16, 0), (8, 0))
    data["tracks"]["follower"]["state"]["length"][:] = 12
    data["tracks"]["ego"]["state"]["velocity"][:] = 0
    path = write_pickle(tmp_path / "a.pkl", data)
    env = make(scenarios=path, channels=(), reactive_traffic=True, vehicle_config={"enable_reverse": True})
    env.reset(seed=0)
    assert any(env.step([0, -0.1])[4]["crash_vehicle"] for _ in range(80))
    ego, bus = footprints(env.unwrapped.actor_table[:2])
    assert ego.distance(bus) < 0.1 and ego.intersection(bus).area < 0.5


def test_lidar_measures_to_the_drawn_boxes(make, tmp_path):
    data = made_up_scenario()
    move(data["tracks"]["bus"], (25, 9), (-2, 0), heading=0.7)
    env = make(scenarios=write_pickle(tmp_path / "a.pkl", data), channels=("lidar",))
    env.reset(seed=0)
    for _ in range(10):
        lidar = env.step([0.02, 0.2])[0]["lidar"]
    table = env.unwrapped.actor_table
    boxes = shapely.union_all(footprints(table[1:][table[1:]["kind"] != Kind.TRAFFIC_LIGHT]))
    start = xy(table)[0]
    ends = start + 50 * geometry.directions(table[0]["heading"] + np.arange(120) * np.pi / 60)
    hits = shapely.intersection(boxes, [shapely.LineString([start, end]) for end in ends])
    expected = np.nan_to_num(shapely.distance(shapely.Point(start), hits), nan=50) / 50
    assert (expected < 1).sum() > 10
    np.testing.assert_allclose(lidar, expected, atol=1e-6)


@pytest.mark.parametrize("reactive", [False, True])
def test_a_real_drive_repeats_bit_for_bit_whatever_ran_before(make, real_data, reactive):
    env = make(scenarios=real_data / "scenarios" / "waymo", channels=("lidar",), reactive_traffic=reactive)

    def run(scenario):
        env.reset(seed=0, options={"scenario": scenario})
        observations = [env.step([0.01, 0.3])[0] for _ in range(40)]
        return np.array([[*observation["lidar"], *observation["state"]] for observation in observations])

    first = run(0)
    run(1)
    np.testing.assert_array_equal(run(0), first)


def test_tracks_of_unknown_shape_are_left_out_and_placeholder_heights_replaced(tmp_path):
    data = only("follower", "rider", "walker")
    data["tracks"]["walker"]["type"] = "OTHER"
    for track in data["tracks"].values():
        track["state"]["height"][:] = 1
    table = Recording(write_pickle(tmp_path / "a.pkl", data)).episode().frames[0]
    expected = [(Kind.CAR, 1.5), (Kind.CAR, 1.5), (Kind.BICYCLE, 1.75)]
    assert table[table["kind"] != Kind.TRAFFIC_LIGHT][["kind", "height"]].tolist() == expected


def one_size_key(data):
    for track in data["tracks"].values():
        state = track["state"]
        state["size"] = np.column_stack([state.pop(name) for name in ("length", "width", "height")])


def columns(data):
    for track in data["tracks"].values():
        track["state"] = {name: values.reshape(STEPS, -1) for name, values in track["state"].items()}


def lists(data):
    for track in data["tracks"].values():
        track["state"] = {name: values.tolist() for name, values in track["state"].items()}


def numbers_for_names(data):
    data["tracks"] = dict(enumerate(data["tracks"].values()))
    data["metadata"]["sdc_id"] = np.int64(0)


def only_what_is_needed(data):
    data["metadata"] = {"sdc_id": "ego"}
    for track in data["tracks"].values():
        del track["metadata"], track["state"]["velocity"], track["state"]["valid"]
        track["state"]["position"] = track["state"]["position"][:, :2]


def a_gap_in_the_egos_track(data):
    state = data["tracks"]["ego"]["state"]
    state["valid"][30:35] = False
    state["position"][30:35] = 0


def test_other_forms_of_a_file_give_the_same_drive(make, tmp_path):
    forms = [str, one_size_key, columns, lists, numbers_for_names, only_what_is_needed, a_gap_in_the_egos_track]
    for number, change in enumerate(forms):
        data = made_up_scenario()
        change(data)
        write_pickle(tmp_path / f"{number}.pkl", data)
    env = make(scenarios=tmp_path, channels=())
    episodes = []
    for number in range(len(forms)):
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            env.reset(seed=0, options={"scenario": number})
        assert drive(env, 80)[1][-1][4]["is_success"]
        episodes.append(np.concatenate(env.unwrapped.episode.frames).tolist())
        np.testing.assert_allclose(episodes[-1], episodes[0], atol=1e-3, err_msg=forms[number].__name__)
