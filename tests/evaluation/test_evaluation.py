import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
import torch_fidelity
from helpers import EGO, RENDERER, shot, straight_road, street_shots
from tiny_judges import save_photos, use_random_resnet, use_tiny_dino
from torch_fidelity import feature_extractor_inceptionv3 as inception
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kernel_poly, mmd2

from dreamland import Actor
from dreamland import SemanticClass as Kind
from dreamland.cities import build_city, procedural_layout
from dreamland.cli import arguments as cli_arguments
from dreamland.cli import main
from dreamland.core.errors import ModelError
from dreamland.datasets.photos import find_photos, read_photo
from dreamland.evaluation import cities, judges, metrics, panel
from dreamland.evaluation.readings import readings
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.realtime.weights_file import GROUP_OF, SHIPPED
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.actors import NOBODY
from dreamland.world.street import built_in_street


@pytest.mark.parametrize("seed", range(4))
def test_fid_and_kid_match_torch_fidelity(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(2, 50, 8)) @ rng.normal(size=(2, 8, 8)) + rng.normal(size=(2, 1, 8))
    statistics = [fid_features_to_statistics(torch.tensor(features)) for features in (first, second)]
    assert [metrics.fid(first, second)] == pytest.approx(list(fid_statistics_to_metric(*statistics, False).values()))
    kernels = [kernel_poly(*pair) for pair in ((first, first), (first, second), (second, second))]
    assert metrics.kid(first, second) == pytest.approx(mmd2(*kernels))


def test_kids_error_is_over_scenarios_however_often_they_repeat():
    rng = np.random.default_rng(0)
    real = rng.normal(size=(40, 4))
    looks = rng.normal(size=(30, 12, 1, 4))  # of 12 scenarios, in each of 30 evaluations
    runs = (looks + 0.1 * rng.normal(size=(30, 12, 8, 4))).reshape(30, -1, 4) + 1
    scenarios = np.repeat(list("abcdefghijkl"), 8)
    spread = np.std([metrics.kid(features, real) for features in runs])
    errors = [metrics.kid_error(features, scenarios, real) for features in runs]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(spread, rel=0.35)
    assert metrics.kid_error(runs[0], ["a"] * 96, real) is None


def test_si_rmse_and_iou_by_hand():
    assert metrics.si_rmse(np.array([3.0, 30]), np.array([1.0, 10])) == pytest.approx(0)
    assert metrics.si_rmse(np.array([1, np.e**2]), np.ones(2)) == pytest.approx(1)
    assert metrics.iou(metrics.confusion(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 2]), 4)) == {0: 1 / 2, 1: 1 / 3}


def test_flicker_follows_the_camera_and_the_actors():
    """Surfaces painted by their own coordinates do not flicker, however they move; a change of brightness does."""
    stage, frames = Stage(straight_road(), "town"), []
    for step in (0, 1):
        truck = Actor(2, Kind.TRUCK, (12 + 0.3 * step, 1 + 0.3 * step, 1.5), 0.6 + 0.1 * step, (7, 2.4, 3))
        view = shot(stage, [truck], ego=replace(EGO, position=(step, 0, 0.7), heading=0.03 * step))
        layers = RENDERER.draw([view])[0]
        points, cos, sin = view.camera.unproject(layers.depth), np.cos(truck.heading), np.sin(truck.heading)
        own = (points - truck.position) @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
        frames.append((view, layers, np.where(layers.instance[..., None] == 2, 20 * own, 5 * points.clip(-30, 30))))
    (before, earlier, first), (now, layers, second) = frames
    seen, places = metrics.correspondence(before, earlier, now, layers)
    assert seen.mean() > 0.8 and seen[layers.instance == 2].mean() > 0.8
    assert metrics.flicker(first, second, seen, places) < 0.3 < 2 < np.abs(first - second).mean()
    assert metrics.flicker(first, second + 9, seen, places) == pytest.approx(9, abs=0.3)


def test_the_default_renderer_keeps_its_promises():
    """Steady, and with lights and colours that can be read. A picture with its channels swapped cannot."""
    pipeline, tallies, flickers = Pipeline("realtime", device="cpu"), {"own": [], "swapped": []}, []
    for seed in range(8):
        shots = street_shots("", [n + pair for n in (30, 62, 76, 84) for pair in (0, 1)], seed=seed)
        layers = RENDERER.draw(shots)
        images = pipeline(layers, [""] * 8, [seed] * 8)
        np.testing.assert_array_equal(images, pipeline(RENDERER.draw(shots), [""] * 8, [seed] * 8))
        for n in range(0, 8, 2):
            warp = metrics.correspondence(shots[n], layers[n], shots[n + 1], layers[n + 1])
            flickers.append([metrics.flicker(*frames[n : n + 2], *warp) for frames in (layers.image, images)])
            tallies["own"] += readings(shots[n], layers[n], images[n])
            tallies["swapped"] += readings(shots[n], layers[n], np.roll(images[n], 1, axis=2))
    assert np.mean(flickers, axis=0)[1] <= 1.5 * np.mean(flickers, axis=0)[0]
    for kind in ("lights", "colours"):
        own, swapped = ([right for name, right in tally if name == kind] for tally in tallies.values())
        assert len(own) > 12 and np.mean(own) >= 0.99 and np.mean(swapped) < 0.9


def test_depth_from_labels_is_near_the_truth():
    layers = RENDERER.draw(street_shots("town", [20]))[0]
    estimate = judges.flat_ground_depth(np.array(GROUP_OF)[layers.semantic])
    known = np.isfinite(estimate) & layers.preserved()
    assert known.sum() > 0.9 * layers.preserved().sum() and metrics.si_rmse(estimate[known], layers.depth[known]) < 0.2


def test_the_dinov2_probe_reads_held_out_photos(real_data, monkeypatch):
    monkeypatch.setattr(judges, "_MAX_PROBE_PHOTOS", 16)
    folder = real_data / "photos" / "camvid"
    probe = judges.DinoProbe(judges.Dino("cpu"), folder)
    for path in find_photos(folder, held_out=True)[-100::40]:
        photo = read_photo(path, (144, 256))
        classes, depth = probe.read(photo.image)
        assert (np.array(GROUP_OF)[classes] == photo.groups).mean() > 0.75
        assert depth[-10:, 100:150].mean() < 0.5 * depth[70:80, 100:150].mean()


@pytest.fixture
def arguments(tmp_path):
    save_photos(tmp_path)
    for seed in (0, 1):
        built_in_street(seed, 9).save(tmp_path / f"{seed}.npz")
    text = f"evaluate --photos {tmp_path} --out {tmp_path}/out --size 64x36 --frames 2 --device cpu"
    text += " --only judges --from"
    return [*text.split(), str(tmp_path / "0.npz"), str(tmp_path / "1.npz")]


def test_a_report_by_the_papers_judges_names_them_and_escapes_names(arguments, tmp_path, monkeypatch):
    readers = tiny.save_readers(tmp_path)
    monkeypatch.setattr(panel, "PaperReader", lambda device: judges.PaperReader(device, **readers))
    monkeypatch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: None)
    monkeypatch.setattr(torch_fidelity.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
    weights = tmp_path / "<b>.safetensors"
    weights.symlink_to(SHIPPED)
    assert main([*arguments, "--renderer", str(weights)]) == 0
    report, page = (
        json.loads((tmp_path / "out/evaluation.json").read_bytes()),
        (tmp_path / "out/evaluation.html").read_text(),
    )
    assert list(report["results"]) == ["flat", "sim", str(weights)] and report["results"]["sim"]["frames"] == 4
    assert "Inception" in page and readers["depth"] in page and "<b>" not in page and page.count("<img") == 6


def test_without_the_papers_judges_dinov2_serves_and_says_so(arguments, tmp_path, monkeypatch, capsys):
    def refuse(device):
        raise ModelError("Cannot load SegFormer.")

    use_tiny_dino(monkeypatch, tmp_path)
    monkeypatch.setattr(panel, "PaperReader", refuse)
    assert main([*arguments, "--judges", "paper"]) == 2
    assert main([*arguments, "--ablate"]) == 0
    assert "so DINOv2 judges" in capsys.readouterr().err
    report = json.loads((tmp_path / "out/evaluation.json").read_bytes())
    assert all("DINOv2" in name for name in report["judges"].values())
    results = report["results"]
    assert len({result["kid"] for result in results.values()}) == 5 and "realtime, no background editing" in results
    assert results["realtime"]["still_flicker"] == 0 < results["realtime"]["flicker"]


def test_the_measures_of_cities_by_hand():
    depth = np.array([2.0, 5, 20])
    assert metrics.depth_error(1 / (3 / depth + 1), depth) == pytest.approx(0)
    assert metrics.depth_error(1 / (1 - 1 / depth), depth) == pytest.approx(4)
    assert metrics.homogeneity(np.array([[1, 0], [1, 0], [3, 3.0]]), np.array([0, 0, 1])) == pytest.approx(0.5**0.5)
    assert [cities.rating(text) for text in ("7", "Rating: 6.5/10.", "1 to 10", "11", "good")] == [
        7,
        6.5,
        None,
        None,
        None,
    ]


def test_a_generator_that_follows_surfaces_is_told_a_citys_viewpoints(tmp_path, monkeypatch):
    shots = [Shot(view.stage, NOBODY, view.camera) for view in street_shots("town", [0, 10], (36, 64))]
    monkeypatch.setattr(cities, "_street_shots", lambda *_: shots)
    use_random_resnet(monkeypatch, tmp_path)
    told = []

    def generate(layers, preserved, prompts, seeds, viewpoints=None):
        told.append(viewpoints)
        return layers.image

    follower = SimpleNamespace(fingerprint="follower", slow=False, follows_surfaces=True, generate=generate)
    judge = SimpleNamespace(
        name="a judge", features=lambda image: image.mean((0, 1)), read=lambda image: (None, image[..., 0] + 1.0)
    )
    photos = find_photos(save_photos(tmp_path / "photos"))
    pipelines = {"follower": Pipeline(follower, device="cpu")}
    jury = panel.Panel(judge, judge, "cpu")
    cities.evaluate_cities({"a": None}, pipelines, jury, photos, (36, 64), 2, prompt="", rater=None, out=tmp_path)
    np.testing.assert_array_equal(told[0].poses, [view.camera.pose for view in shots])


def test_cities_are_scored(real_data, arguments, tmp_path, monkeypatch):
    for seed in (0, 1):
        build_city(procedural_layout(seed, 200)).save(tmp_path / f"city{seed}")
    monkeypatch.setattr(cli_arguments, "vlm", lambda _: SimpleNamespace(name="a rater", ask=lambda *_: "7"))
    more = f"--city {tmp_path}/city0 {tmp_path}/city1 --views 4 --judges dinov2 --vlm any"
    assert main([*arguments[:-3], *more.split()]) == 0
    report = json.loads((tmp_path / "out/evaluation.json").read_bytes())
    result = report["results"]["realtime"]
    assert result["preference"] == 7 and result["depth_error"] < 1 and 0.3 < result["homogeneity"] < 0.99
    assert report["judges"]["preference"] == "a rater"
