import json
from unittest.mock import Mock

import numpy as np
import pytest
from helpers import RENDERER, street_shots
from PIL import Image

from dreamland.cli import main
from dreamland.evaluation import transfer
from dreamland.evaluation.segmenter import CLASSES, IGNORED, SIZE, Labelled
from dreamland.renderers.realtime.weights_file import GROUP_OF
from dreamland.world.street import built_in_street


def save(folder, name, image, groups):
    for kind, picture in (("images", image), ("labels", groups)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / kind / f"{name}.png")


def blank_photos(folder, names):
    for name in names:
        parent, _, stem = name.rpartition("/")
        save(folder / parent, stem, np.zeros((8, 8, 3), np.uint8), np.zeros((8, 8), np.uint8))


def stems(paths):
    return sorted(path.stem for path in paths)


def test_no_video_is_both_learnt_from_and_scored_on_wherever_its_frames_lie(tmp_path):
    blank_photos(tmp_path, ["train/a_01", "train/a_02", "train/b_01", "val/b_02"])
    folds = transfer.folds_of(tmp_path)
    assert {name: (stems(fold.test), stems(fold.train)) for name, fold in folds.items()} == {
        "a": (["a_01", "a_02"], ["b_01", "b_02"]),
        "b": (["b_01", "b_02"], ["a_01", "a_02"]),
    }
    assert list(transfer.folds_of(tmp_path, ["b"])) == ["b"]
    with pytest.raises(ValueError, match="a, b"):
        transfer.folds_of(tmp_path, ["c"])


def test_many_videos_make_three_folds_and_one_is_split_at_its_held_out_end(tmp_path):
    blank_photos(tmp_path / "many", [f"{video}1" for video in "abcdefg"])
    assert [len(fold.test) for fold in transfer.folds_of(tmp_path / "many").values()] == [3, 2, 2]
    blank_photos(tmp_path / "one", [str(number) for number in range(10, 20)])
    (fold,) = transfer.folds_of(tmp_path / "one").values()
    assert stems(fold.test) == ["18", "19"] and len(fold.train) == 8
    blank_photos(tmp_path / "few", ["1", "2"])
    with pytest.raises(ValueError, match="two videos"):
        transfer.folds_of(tmp_path / "few")


def test_each_photo_is_decoded_once_and_every_fold_gets_its_own(tmp_path, monkeypatch):
    for shade, name in enumerate(["a_9", "a_10", "b_1", "c_1"]):
        save(tmp_path, name, np.full((8, 8, 3), shade, np.uint8), np.full((8, 8), shade, np.uint8))
    folds = transfer.folds_of(tmp_path)
    reader = Mock(wraps=transfer.read_photo)
    monkeypatch.setattr(transfer, "read_photo", reader)
    decoded = transfer.read_folds(folds)
    assert reader.call_count == 4
    for name, fold in folds.items():
        np.testing.assert_equal(decoded[name].test, transfer.read_labelled(fold.test))
        np.testing.assert_equal(decoded[name].train, transfer.read_labelled(fold.train))


def test_a_broken_label_is_named_before_anything_is_driven(tmp_path, monkeypatch, capsys):
    blank_photos(tmp_path / "photos", ["a_1", "b_1"])
    (tmp_path / "photos/labels/b_1.png").write_text("not a picture")
    drives = Mock()
    monkeypatch.setattr("dreamland.cli.arguments.drives", drives)
    assert main(f"evaluate --photos {tmp_path}/photos --out {tmp_path}/out --only transfer".split()) != 0
    assert "b_1.png" in capsys.readouterr().err and not drives.called


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Two videos of the simulator stand in for real ones."""
    folder = tmp_path_factory.mktemp("videos")
    for seed, video in enumerate("ab"):
        layers = RENDERER.draw(street_shots("sunny town", range(0, 100, 20), SIZE, seed=seed))
        for number, (image, semantic) in enumerate(zip(layers.image, layers.semantic, strict=True)):
            save(folder, f"{video}_{number}", image, np.array(GROUP_OF, np.uint8)[semantic])
    return folder


def test_true_lessons_teach_and_mislabelled_ones_do_not(photos, monkeypatch):
    monkeypatch.setattr(transfer, "SEEDS", 1)
    folds = transfer.read_folds(transfer.folds_of(photos, ["a"]))
    true = folds["a"].train
    wrong = np.where(true.labels == IGNORED, IGNORED, (true.labels + 1) % len(CLASSES)).astype(np.uint8)
    results = transfer.transfer({"true": true, "wrong": Labelled(true.images, wrong)}, folds, 30, "cpu")["results"]
    assert results["true"]["share"] == 1 and results["true"]["iou"]["road"] > 0.6
    assert results["wrong"]["share"] < 0.3


def test_the_command_reports_each_renderer_beside_the_photos(photos, tmp_path, capsys):
    built_in_street(0, 5).save(tmp_path / "0.npz")
    command = f"evaluate --photos {photos} --out {tmp_path}/out --from {tmp_path}/0.npz --device cpu --only transfer"
    assert main([*command.split(), "--transfer-steps", "2", "--cameras", "dashcam", "--videos", "b"]) == 0
    report = json.loads((tmp_path / "out/evaluation.json").read_text())["transfer"]
    assert list(report["results"]) == ["real photos", "sim", "realtime"] and report["photos"] == {"b": 5}
    assert len(set(report["results"]["sim"]["seeds"])) == 3
    assert "Learnt from" in capsys.readouterr().out and "On b" in (tmp_path / "out/evaluation.html").read_text()
