"""DAgger's optimiser, side task and demonstrations."""

from contextlib import ExitStack

import gymnasium as gym
import numpy as np
import pytest
import torch

from dreamland.agents import expert_action
from dreamland.agents.imitation.demonstrations import Lapses, interest
from dreamland.agents.imitation.driver import Driver
from dreamland.agents.imitation.lessons import at_a_steady_pace
from dreamland.agents.imitation.muon import Muon, orthogonalised
from dreamland.agents.imitation.network import FEATURE_CHANNELS, DriverNetwork
from dreamland.agents.imitation.practice import Practice
from dreamland.agents.imitation.school import School
from dreamland.agents.imitation.segmenter import Segmenter, cells_shape, classes_in_cells
from dreamland.agents.progress import Budget, Progress
from dreamland.agents.runs import CITY, RunSettings
from dreamland.agents.traffic_features import metres_off_route

SIZE = (18, 34)


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_an_update_keeps_its_singular_vectors_and_evens_out_their_values(shape):
    matrix = torch.from_numpy(np.random.default_rng(0).normal(0, 50, shape))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(values, values.diag().diag())
    assert values.diag().min() > 0.6 and values.diag().max() < 1.25


def test_muon_steps_a_convolution_as_torchs_steps_its_matrix():
    torch.manual_seed(0)
    kernel = torch.randn(8, 4, 3, 3).to(memory_format=torch.channels_last)
    matrix = kernel.flatten(1).clone()
    start = matrix.clone()
    ours = Muon([kernel], weight_decay=0.05, dtype=torch.float32)
    theirs = torch.optim.Muon([matrix], lr=0.1, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
    for _ in range(5):
        kernel.grad = torch.randn_like(kernel)
        matrix.grad = kernel.grad.flatten(1).clone()
        ours.step(torch.tensor(0.1))
        theirs.step()
    assert (kernel.flatten(1) - matrix).norm() < 0.03 * (matrix - start).norm()  # torch's rounds to bfloat16


@pytest.mark.parametrize("size", [(16, 16), (18, 34), (33, 47), (144, 256)])
def test_each_cell_has_the_classes_of_its_own_pixels_and_a_score_for_each(size):
    semantic = np.random.default_rng(0).integers(23, size=(2, *size), dtype=np.uint8)
    classes = classes_in_cells(torch.from_numpy(semantic))
    for row, column in np.ndindex(size[0] // 8, size[1] // 8):
        pixels = semantic[1, 8 * row : 8 * row + 8 : 2, 8 * column : 8 * column + 8 : 2]
        assert np.flatnonzero(classes[1, row, column]).tolist() == np.unique(pixels).tolist()
    prediction = DriverNetwork(size)(torch.zeros((2, *size, 3)), torch.zeros((2, 5)), torch.zeros((2, 4)))
    assert Segmenter()(prediction.features).shape == classes.shape == (2, *cells_shape(size))


def test_a_feature_scores_the_four_cells_under_it():
    segmenter = Segmenter()
    torch.nn.init.ones_(segmenter.weight)
    features = torch.zeros((1, FEATURE_CHANNELS, 3, 4))
    features[0, :, 1, 2] = 1
    assert (segmenter(features)[0] > 0).all(dim=2).nonzero().tolist() == [[2, 4], [2, 5], [3, 4], [3, 5]]


def test_lapses_show_how_to_steer_back_and_to_pull_away(closed):
    def shares(has_lapses):
        options = {"channels": ["command"], "state": "traffic", "vehicles": 0, "pedestrians": 0, "device": "cpu"}
        envs = closed(gym.make_vec(CITY, 64, **options))
        observation, _ = envs.reset(seed=0)
        lapses = Lapses(64, np.random.default_rng(0))
        astray = []
        pulling_away = []
        for step in range(300):
            state = observation["state"]
            taught = at_a_steady_pace(expert_action(envs), state)
            assert (interest(state, observation["command"], taught) > 0).all()
            observation, *_, info = envs.step(lapses.disturb(taught, state) if has_lapses else taught)
            if step > 50:
                astray.append(metres_off_route(state) > 0.8)
                pulling_away.append((info["velocity"] < 0.1) & (taught[:, 1] > 0.3))
        return np.mean(astray), np.mean(pulling_away)

    assert max(shares(has_lapses=False)) < 0.001
    astray, pulling_away = shares(has_lapses=True)
    assert 0.02 < astray < 0.2 and pulling_away > 0.005


def test_a_lesson_has_the_view_that_its_env_would_observe(closed):
    options = {"state": "traffic", "size": SIZE, "device": "cpu"}
    blind = closed(gym.make_vec(CITY, 12, channels=["command"], **options))
    seeing = closed(gym.make_vec(CITY, 12, channels=["image", "semantic", "command"], **options))
    practice = Practice(blind, 2, None, np.random.default_rng(0))
    observation, _ = seeing.reset(seed=int(np.random.default_rng(0).integers(2**31)))
    taught = at_a_steady_pace(expert_action(seeing), observation["state"])
    progress = closed(Progress(Budget(steps=10), None))
    lessons = practice.step(Driver(DriverNetwork(SIZE)), 0.0, progress).demonstrations
    envs = [int(np.abs(observation["command"] - command).sum(axis=1).argmin()) for command in lessons.command.numpy()]
    assert progress.steps == 2 and len(set(envs)) == 4 and min(envs) >= 2
    np.testing.assert_array_equal(lessons.image, observation["image"][envs])
    np.testing.assert_array_equal(lessons.action, taught[envs])
    assert lessons.classes.equal(classes_in_cells(torch.from_numpy(observation["semantic"][envs])))


@pytest.mark.parametrize("options", [{}, {"agents": 2}])
def test_a_batch_is_whole_however_few_lessons_there_are(options, closed):
    settings = RunSettings("dagger", options | {"device": "cpu", "prompt": "fog"}, num_envs=2, env_id=CITY)
    with ExitStack() as stack:
        school = School(settings, Driver(DriverNetwork(SIZE)), "cpu", 0, stack)
        progress = closed(Progress(Budget(steps=1000), None))
        for _ in range(40):
            school.step(0.5, progress)
            assert {len(column) for column in school.sample(16)} == {16}
