from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dreamland.datasets import photos
from dreamland.datasets.photos import find_photos, read_photo
from dreamland.training.samples import Samples

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 40, 3), dtype=np.uint8))
LABELS = Image.fromarray(np.repeat(np.uint8([0, 3]), 400).reshape(20, 40))
COLOUR_MASK = Image.new("RGB", (40, 20), (128, 64, 128))


def save(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    return path


def names(folder, held_out=False):
    return [path.relative_to(folder).as_posix() for path in find_photos(folder, held_out)]


@pytest.mark.parametrize(
    ("photo", "labels"),
    [
        ("images/a.jpg", "labels/a.png"),
        ("images/train/a.jpg", "labels/train/a.png"),
        ("set/Images/train/town/a.b.jpg", "set/Labels/train/town/a.b.PNG"),
        ("train/a.png", "trainannot/a.png"),
        ("train/a.png", "train_labels/a.png"),
        ("train_images/a.jpg", "train_labels/a.png"),
        ("day images/a.jpg", "day labels/a.png"),
        ("segmentation/images/a.png", "segmentation/labels/a.png"),
    ],
)
def test_labels_are_read_and_are_no_photos(tmp_path, photo, labels):
    save(PHOTO, tmp_path / photo)
    save(LABELS, tmp_path / labels)
    assert names(tmp_path) == [photo]
    np.testing.assert_array_equal(read_photo(tmp_path / photo, 20).groups, LABELS)


def test_labels_are_found_from_within_the_photos_folder(tmp_path, monkeypatch):
    save(PHOTO, tmp_path / "images/a.jpg")
    save(LABELS, tmp_path / "labels/a.png")
    monkeypatch.chdir(tmp_path / "images")
    (found,) = find_photos(Path())
    np.testing.assert_array_equal(read_photo(found, 20).groups, LABELS)


@pytest.mark.parametrize(
    ("photo", "other", "picture"),
    [
        ("images/a.jpg", "masks/a.jpg", COLOUR_MASK),
        ("images/training/a.jpg", "annotations/training/a.png", COLOUR_MASK),
        ("img_dir/a.jpg", "ann_dir/a.png", COLOUR_MASK),
        ("train/a.png", "train_labels/a_L.png", COLOUR_MASK),
        ("701_StillsRaw_full/a.png", "LabeledApproved_full/a_L.png", COLOUR_MASK),
        ("leftImg8bit/ulm/a_leftImg8bit.png", "gtFine/ulm/a_gtFine_color.png", COLOUR_MASK),
        ("a_leftImg8bit.png", "a_gtFine_labelTrainIds.png", COLOUR_MASK),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png", COLOUR_MASK),
        ("image_2/a.png", "semantic_rgb/a.png", COLOUR_MASK),
        ("a.jpg", "a_mask.png", COLOUR_MASK),
        ("rgb/a.png", "depth/a.png", PHOTO.convert("I;16")),
        ("Bilder/a.jpg", "Klassen/a.png", LABELS),
        ("a.jpg", "a.png", LABELS.convert("P")),
    ],
)
def test_masks_of_unknown_meaning_are_counted_and_not_used(tmp_path, photo, other, picture):
    save(PHOTO, tmp_path / photo)
    save(picture, tmp_path / other)
    with pytest.warns(UserWarning, match=f"1 of the pictures .* such as {other}"):
        assert names(tmp_path) == [photo]
    assert read_photo(tmp_path / photo, 20).groups is None


@pytest.mark.parametrize(
    "name",
    [
        "photos with labels/a.png",
        "unlabelled/a.png",
        "seg_train/a.png",
        "segment-12/a.png",
        "Ann Arbor/a.png",
        "test drive/a.png",
        "mustang_gt.jpg",
        "a_L.png",
        "scan.TIF",
        "a.ppm",
        f"{'1' * 120}x/a.png",
    ],
)
def test_photos_are_not_taken_for_labels(tmp_path, name):
    save(PHOTO.convert("L"), tmp_path / name)
    assert names(tmp_path) == [name]
    assert read_photo(tmp_path / name, 20).image.shape == (20, 40, 3)


@pytest.mark.parametrize("mode", ["P", "RGB", "RGBA", "LA", "I;16"])
def test_labels_mean_the_same_in_any_mode(tmp_path, mode):
    save(LABELS.convert(mode), tmp_path / "labels/a.png")
    np.testing.assert_array_equal(read_photo(save(PHOTO, tmp_path / "images/a.jpg"), 20).groups, LABELS)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(COLOUR_MASK, "in colour"), (Image.new("L", (40, 20), 26), "value 26"), (Image.new("L", (8, 4)), "8×4")],
)
def test_labels_that_cannot_be_used_name_the_cause(tmp_path, labels, cause):
    save(labels, tmp_path / "labels/a.png")
    with pytest.raises(ValueError, match=rf"a\.png .*{cause}"):
        read_photo(save(PHOTO, tmp_path / "images/a.jpg"), 20)


@pytest.mark.parametrize("name", ["val", "Valid", "val2017", "testing", "test_images"])
def test_folders_for_judging_are_held_out(tmp_path, name):
    save(PHOTO, tmp_path / name / "a.jpg")
    assert names(tmp_path) == []
    assert names(tmp_path, held_out=True) == [f"{name}/a.jpg"]


def test_linked_folders_are_entered_once(tmp_path):
    root = tmp_path / "set"
    for name in ("set/deep/val/a.jpg", "disk/b.jpg", "neighbour/c.jpg"):
        save(PHOTO, tmp_path / name)
    links = {"linked": "disk", "twice": "disk", "alias": "set/deep/val", "loop": "set", "up": ""}
    for name, target in links.items():
        (root / name).symlink_to(tmp_path / target)
    assert names(root) == ["linked/b.jpg"]
    assert names(root, held_out=True) == ["deep/val/a.jpg"]


def test_files_that_are_not_read_are_counted(tmp_path):
    save(PHOTO, tmp_path / "a.jpg")
    for name in ("b.HEIC", "c.heic", "drive.mp4", "notes.txt", ".DS_Store"):
        (tmp_path / name).touch()
    (tmp_path / "unplugged").symlink_to(tmp_path / "gone")
    with pytest.warns(UserWarning, match=r"4 of the files .*\(\.heic: 2, \.mp4: 1, broken links: 1\)"):
        assert names(tmp_path) == ["a.jpg"]


def test_too_many_photos_are_refused_before_any_is_opened(tmp_path, monkeypatch):
    for name in "abc":
        save(PHOTO, tmp_path / f"{name}.png")
    monkeypatch.setattr(photos, "MAX_PHOTOS", 2)
    monkeypatch.delattr(Image, "open")
    with pytest.raises(ValueError, match="has 3 photos"):
        find_photos(tmp_path)


def test_a_runs_own_preview_is_not_trained_on(tmp_path):
    preview = save(PHOTO, tmp_path / "run/preview.png")
    with pytest.raises(ValueError, match="no photos"):
        Samples.prepare(tmp_path, streets=1, features=None, rng=None, without=preview)
