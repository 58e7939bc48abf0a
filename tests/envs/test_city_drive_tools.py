"""The city driving env with the rest of Dreamland: its channels, renderers, recordings and commands."""

import json
import shlex

import gymnasium as gym
import numpy as np
import pytest
from gpus import mock_gpu
from helpers import Inverter, drive
from PIL import Image

from dreamland import Episode, SemanticClass
from dreamland.cli import main
from dreamland.envs.route_overlay import ROUTE_COLOUR
from dreamland.renderers.replay import replay
from dreamland.vqa.actions import city_car_paths, measure_paths

ID = "DreamlandCityDrive-v0"
CHANNELS = ("image", "depth", "semantic", "instance", "top_down", "lidar", "command")
SIZE = (36, 64)


@pytest.fixture
def make_city(closed):
    return lambda **options: closed(gym.make(ID, **{"device": "cpu", "size": SIZE} | options))


def run(command):
    assert main(shlex.split(command)) == 0


def test_a_state_that_is_set_before_any_reset_brings_its_stream_of_scenarios(make_city):
    env = make_city(channels=()).unwrapped
    fresh = make_city(channels=()).unwrapped
    env.reset(seed=2)
    fresh.set_state(env.get_state())
    for _ in range(3):
        np.testing.assert_equal(fresh.reset(), env.reset())


def test_with_the_motion_state_both_driving_envs_have_the_same_spaces(make, make_city):
    for discrete in (False, True):
        options = {"channels": CHANNELS, "state": "motion", "size": SIZE, "renderer": "sim"}
        roads = make(**options, discrete_action=discrete)
        city = make_city(**options, discrete_action=discrete)
        assert roads.observation_space == city.observation_space
        assert roads.action_space == city.action_space


@pytest.mark.parametrize("discrete", [False, True])
def test_the_same_actions_give_the_same_motion_state(make, make_city, discrete):
    options = {"channels": ("state",), "state": "motion", "discrete_action": discrete}
    roads = make(**options, traffic_density=0, vehicle_config={"vehicle_model": "static_default"})
    city = make_city(**options, vehicles=0, pedestrians=0)
    if discrete:
        actions = [22] * 6 + [18] * 3 + [16] * 3 + [12] * 2 + [2] * 4
    else:
        actions = [(0, 1)] * 12 + [(0.2, 0.3)] * 5 + [(-0.2, 0)] * 8 + [(0, -1)] * 6
    states = []
    for env in (roads, city):
        first, _ = env.reset(seed=0, options={"scenario": 0})
        states.append(np.array([first["state"], *(env.step(action)[0]["state"] for action in actions)]))
    np.testing.assert_allclose(states[0][:, :4], states[1][:, :4], atol=0.01)
    np.testing.assert_allclose(states[0][:, 4], states[1][:, 4], atol=0.03)  # rad/s
    assert states[1][:, 4].max() > 0.1


def test_every_channel_of_every_camera_is_in_its_space_and_shows_the_city(make_city):
    env = make_city(channels=CHANNELS, cameras="surround", size=(72, 128))
    env.reset(seed=0)
    _, results = drive(env, 30)
    observation = results[-1][0]
    assert observation in env.observation_space
    seen = np.unique([frame for key, frame in observation.items() if key.startswith("semantic")])
    assert {SemanticClass.ROAD, SemanticClass.BUILDING, SemanticClass.CAR} <= set(seen)
    assert set(np.unique(observation["instance"])) <= {0, *(actor.id for actor in env.unwrapped.actors)}
    route = (observation["top_down"] == ROUTE_COLOUR).all(axis=-1)
    assert route[28:32, 60:68].any(axis=1).all()  # 3 to 7 m ahead
    assert not route[35:37, 63:65].any()  # the car


def test_a_prompt_changes_the_look_and_not_the_drive(make_city):
    env = make_city(channels=("image", "lidar"), renderer="sim")
    day, _ = env.reset(seed=0, options={"prompt": "sunny noon"})
    night, _ = env.reset(seed=0, options={"prompt": "rainy night"})
    assert night["image"].mean() < 0.7 * day["image"].mean()
    np.testing.assert_array_equal(day["lidar"], night["lidar"])


def test_generators_repaint_its_frames(make_city, tiny_models):
    shaded, _ = make_city(renderer="sim").reset(seed=0)
    inverted, _ = make_city(renderer=Inverter()).reset(seed=0)
    np.testing.assert_array_equal(inverted["image"], 255 - shaded["image"])
    for renderer in ("realtime", {"name": "sd15", "steps": 2, "pixels": 64 * 64, **tiny_models("sd15")}):
        repainted, _ = make_city(renderer=renderer).reset(seed=0)
        assert repainted["image"].shape == shaded["image"].shape
        assert (repainted["image"] != shaded["image"]).mean() > 0.5


def test_a_batch_on_a_gpu_gives_what_it_gives_on_the_cpu(closed):
    options = {"channels": CHANNELS, "size": SIZE, "renderer": "sim", "agents": 2}
    expected, _ = closed(gym.make_vec(ID, 4, device="cpu", **options)).reset(seed=0)
    with mock_gpu() as driver:
        found, _ = closed(gym.make_vec(ID, 4, device="cuda", output="torch", **options)).reset(seed=0)
    assert driver.drew
    for key, batch in expected.items():
        np.testing.assert_array_equal(found[key].cpu(), batch, err_msg=key)


def test_a_recording_draws_again_what_the_env_showed(make_city, tmp_path):
    env = make_city(channels=("image", "instance"), renderer="sim", record=tmp_path, prompt="dusk")
    env.reset(seed=1)
    _, results = drive(env, 10)
    env.close()
    (path,) = tmp_path.glob("*.npz")
    *_, (layers, images) = replay(Episode.load(path), size=SIZE, renderer="sim", device="cpu")
    np.testing.assert_array_equal(images[0], results[-1][0]["image"])
    np.testing.assert_array_equal(layers.instance[0], results[-1][0]["instance"])


def test_a_data_set(tmp_path):
    datasets = pytest.importorskip("datasets")
    drawing = "--size 128x72 --cameras surround --workers 1 --device cpu"
    run(f"dataset --env {ID} --out {tmp_path} --episodes 3 --steps 20 {drawing}")
    samples = datasets.load_dataset(str(tmp_path), split="train", cache_dir=str(tmp_path / "cache"))
    assert any(SemanticClass.CAR in np.asarray(sample["semantic"]) for sample in samples)


def test_questions_are_about_the_citys_own_traffic_and_its_car(tmp_path):
    pytest.importorskip("pyarrow")
    from dreamland.vqa.generate import Settings, generate
    from dreamland.vqa.sources import Source

    settings = Settings(24, test=0, size=(144, 256), types=("grounding", "embodied_distance"))
    questions = generate(tmp_path, settings, Source(ID, steps=60), device="cpu")
    assert len(questions) == 24
    assert {question.type for question in questions} == set(settings.types)


def test_the_questions_car_goes_where_metadrives_does(metadrive):
    own = city_car_paths()
    for manoeuvre, path in measure_paths().items():
        if manoeuvre.action.startswith(("TURN", "KEEP")):  # map 0's brakes are weaker than most
            driven = np.hypot(*np.diff(path[:, :2], axis=0).T).sum()
            assert np.hypot(*(own[manoeuvre] - path)[-1, :2]) < 0.05 * driven, manoeuvre


def scores(policy, out, options=""):
    run(f"rl eval {policy} --out {out} --videos 0 --device cpu {options}")
    return json.loads((out / "scores.json").read_text())["scores"]


def test_the_driving_score_tells_the_expert_from_bad_drivers(tmp_path):
    options = f"--env {ID} --episodes 6 -o channels=[]"
    assert scores("expert", tmp_path, options)["driving_score"]["mean"] > 80
    for policy in ("straight", "random"):
        assert 0 < scores(policy, tmp_path, f"{options} -o horizon=400")["driving_score"]["mean"] < 30


def test_a_policy_trained_in_the_city_is_scored_in_both_driving_envs(metadrive, tmp_path):
    pytest.importorskip("stable_baselines3")
    options = """--size 32x32 --renderer sim -o state=motion -o 'channels=["image","command"]' --device cpu"""
    run(f"rl train --env {ID} --out {tmp_path}/run --steps 16 --envs 2 --algorithm sac -o agents=2 {options}")
    for env in (ID, "DreamlandDrive-v0"):
        found = scores(tmp_path / "run", tmp_path / "scores", f"--env {env} --episodes 2 -o horizon=5")
        assert found["driving_score"]["mean"] == pytest.approx(100 * found["route_completion"]["mean"])


def test_a_soak(tmp_path):
    run(f"soak --only {ID} --steps 60 --resets 8 --cycles 2 --device cpu --json {tmp_path}/soak.json")
    (report,) = json.loads((tmp_path / "soak.json").read_text())["runs"]
    assert report["env"] == ID
    assert report["resets"] == 8


def test_the_demo_drives_in_a_made_up_city_or_in_a_built_one(tmp_path, capsys):
    run(f"demo --city --steps 3 --size 128x72 --device cpu --out {tmp_path}/made-up")
    still = np.asarray(Image.open(tmp_path / "made-up/demo.png"))
    bare, shaded = still[20:72, :128], still[92:, :128]
    assert (bare != shaded).any(axis=-1).mean() > 0.1

    pytest.importorskip("trimesh")
    run(f"city build --seed 3 --size 400 --no-video --device cpu --out {tmp_path}/city")
    run(f"demo --city {tmp_path}/city --steps 3 --size 64x36 --renderer sim --device cpu --out {tmp_path}/built")
    made_up, built = (Episode.load(tmp_path / name / "episode.npz").scene.city for name in ("made-up", "built"))
    assert len(built.standing) != len(made_up.standing)

    assert main(shlex.split(f"demo --city --scenarios somewhere --out {tmp_path}/both")) == 2
    assert "does not go with --city" in capsys.readouterr().err
