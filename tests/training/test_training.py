import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tiny_resnet
import torch
from helpers import RENDERER, street_shots
from PIL import Image

from dreamland.cli import main
from dreamland.datasets.collect import Sampling, collect
from dreamland.datasets.drives import Drives
from dreamland.datasets.photos import Picture, find_photos, read_photo
from dreamland.datasets.shards import Split
from dreamland.evaluation.features import Probe, ResNetFeatures, to_tensor
from dreamland.renderers.generators import load_generator
from dreamland.renderers.realtime.weights_file import GROUP_OF, read_weights
from dreamland.training import loop, losses
from dreamland.training.realtime import RealtimeRecipe, Trainer, train_realtime
from dreamland.training.samples import Samples
from dreamland.world.street import built_in_street


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return str(tiny_resnet.save(tmp_path_factory.mktemp("resnet")))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Stand-ins for photos: three with labels, one without, and one held out."""
    folder, layers = (
        tmp_path_factory.mktemp("photos"),
        RENDERER.draw(street_shots("town", range(0, 100, 20), (160, 220))),
    )
    for number, name in enumerate(
        ["a/images/0.png", "a/images/1.png", "a/images/2.png", "my dashcam/é.JPG", "val/images/4.png"]
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(layers.image[number]).save(folder / name)
    (folder / "a/labels").mkdir()
    for number in range(3):
        Image.fromarray(np.array(GROUP_OF, np.uint8)[layers.semantic[number]]).save(folder / f"a/labels/{number}.png")
    (folder / "a/images/._0.png").write_bytes(b"a resource fork")
    return folder


def test_photos_are_found_and_the_held_out_stay_out(photos):
    assert [path.name for path in find_photos(photos)] == ["0.png", "1.png", "2.png", "é.JPG"]
    assert [path.name for path in find_photos(photos, held_out=True)] == ["4.png"]
    assert [read_photo(path, 80).groups is None for path in find_photos(photos)] == [False, False, False, True]


@pytest.mark.parametrize(
    "photo, labels", [("Images/a 街.JPG", "Labels/a 街.PNG"), ("IMAGES/a.b.jpg", "LABELS/a.b.png")]
)
def test_labels_are_found_in_any_letter_case(tmp_path, photo, labels):
    for name, picture in ((photo, Image.new("RGB", (40, 20))), (labels, Image.new("L", (40, 20), 3))):
        (tmp_path / name).parent.mkdir()
        picture.save(tmp_path / name)
    (found,) = find_photos(tmp_path)
    assert (read_photo(found, 20).groups == 3).all()


def test_a_phones_rotation_is_applied_and_a_cut_off_photo_is_named(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg", 20).image.shape == (40, 20, 3)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-30])
    with pytest.raises(ValueError, match=r"b\.jpg"):
        read_photo(tmp_path / "b.jpg", 20)


def test_the_end_of_each_sequence_is_held_out(tmp_path):
    for name in (f"{video}{number}.jpg" for video in ("a_", "b_") for number in range(1, 11)):
        (tmp_path / name).touch()
    assert [path.stem for path in find_photos(tmp_path, held_out=True)] == ["a_9", "a_10", "b_9", "b_10"]
    assert len(find_photos(tmp_path)) == 16


def test_the_real_resnet_labels_real_photos(real_data):
    folder = real_data / "photos" / "camvid"
    probe = Probe(ResNetFeatures(), [read_photo(path, 256) for path in find_photos(folder)[::12]])
    tests: list[Picture] = [read_photo(path, 256) for path in find_photos(folder, held_out=True)[::20]]
    assert np.mean([probe.label(photo.image) == photo.groups for photo in tests]) > 0.75


def repainted(weights, layers):
    return load_generator(weights, "cpu").generate(layers, layers.preserved(), [], []).astype(float)


def test_real_photos_teach_it_to_make_an_unseen_street_look_more_real(real_data, tmp_path):
    for path in find_photos(real_data / "photos" / "driveai")[::8]:  # they have no labels
        shutil.copy(path, tmp_path)
    trainer = Trainer(RealtimeRecipe(steps=100, batch=2, learning_rate=2e-3), "cpu")
    samples = Samples.prepare(tmp_path, 4, trainer.features, np.random.default_rng(0))
    for trainer.loop.step in range(100):
        trainer.advance(samples)
    unseen = RENDERER.draw(street_shots("town", [10, 40, 70], seed=9))
    frames, classes = to_tensor(unseen.image, "cpu"), torch.tensor(unseen.semantic)

    def unreality(images):
        torch.manual_seed(0)
        return losses.fooled(trainer.critics(trainer.features(losses.regraded(images)), classes)).item()

    assert unreality(trainer.average(frames, classes, classes >= 7)) < 0.95 * unreality(frames)


class Teacher:
    """It brightens the ground and darkens the buildings, which a network can copy only by reading its conditions."""

    fingerprint, slow = "teacher", False

    def generate(self, layers, *_):
        gain = np.select([layers.semantic == 2, layers.semantic >= 7], [0.6, 1.4], 1)
        return (layers.image * gain[..., None]).clip(0, 255).astype(np.uint8)


def test_distilling_lowers_the_held_out_error_unless_the_classes_are_shuffled(resnet, tmp_path):
    for seed in range(4):
        built_in_street(seed, 4, "town", dt=0.5).save(tmp_path / f"{seed}.npz")
    drives = Drives(4, {}, files=sorted(tmp_path.glob("*.npz")))
    collect(drives, tmp_path / "set", Sampling((120, 170)), renderer=Teacher(), device="cpu")
    arguments = (
        f"train realtime --teacher {tmp_path}/set --out {tmp_path}/out --steps 140 --batch 2 --features {resnet}"
    )
    assert main([*arguments.split(), "--device", "cpu"]) == 0
    batch = Split(tmp_path / "set", "validation").batch(range(4))
    shuffled = replace(batch.sim, semantic=batch.sim.semantic[:, ::-1].copy())
    outputs = (batch.sim.image * 1.0, *(repainted(tmp_path / "out", layers) for layers in (batch.sim, shuffled)))
    before, after, confused = (np.abs(output - batch.renders).mean() for output in outputs)
    assert after < 0.5 * before and confused > 1.5 * after


def test_two_processes_share_their_gradients(photos, resnet, tmp_path):
    arguments = (
        f"train realtime --photos {photos} --steps 3 --batch 1 --streets 1 --width 2 --features {resnet}".split()
    )
    launch = [
        sys.executable,
        *["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"],
    ]
    command = [*launch, "-m", "dreamland", *arguments, "--device", "cpu", "--out", tmp_path / "two"]
    subprocess.run(command, check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=300)
    assert main([*arguments, "--device", "cpu", "--out", str(tmp_path / "one")]) == 0
    one, two = (read_weights(tmp_path / name / "realtime.safetensors") for name in ("one", "two"))
    assert len(two["stem.bias"]) == 32 and np.abs(one["head.weight"] - two["head.weight"]).max() > 1e-5


def test_an_interrupted_run_resumes_to_the_same_weights(photos, resnet, tmp_path, monkeypatch):
    recipe = RealtimeRecipe(steps=4, batch=1, streets=1, features=resnet)
    whole = train_realtime(photos, tmp_path / "whole", recipe, "cpu")
    advance = Trainer.advance

    def interrupted(self, samples):
        if self.loop.step == 2:
            raise KeyboardInterrupt
        return advance(self, samples)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Trainer, "advance", interrupted)
        train_realtime(photos, tmp_path / "parts", recipe, "cpu")
    np.testing.assert_equal(
        read_weights(train_realtime(photos, tmp_path / "parts", recipe, "cpu")), read_weights(whole)
    )
    assert load_generator(whole, "cpu").fingerprint != load_generator("realtime", "cpu").fingerprint
    with pytest.raises(ValueError, match="steps was 4"):
        train_realtime(photos, tmp_path / "parts", RealtimeRecipe(steps=9, features=resnet), "cpu")
