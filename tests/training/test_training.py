import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tiny_resnet
import torch
from helpers import RENDERER, load_generator, street_shots
from PIL import Image

from dreamland.cli import main
from dreamland.datasets.collect import Sampling, collect
from dreamland.datasets.drives import Drives
from dreamland.datasets.photos import Picture, find_photos, read_photo
from dreamland.datasets.shards import Split
from dreamland.evaluation.features import Probe, ResNetFeatures
from dreamland.evaluation.judges import Dino
from dreamland.evaluation.metrics import kid
from dreamland.renderers.realtime.cpu import CpuRealtime
from dreamland.renderers.realtime.weights_file import GROUP_OF, VARIETY, read_weights, widths_of
from dreamland.training import loop
from dreamland.training.realtime import RealtimeRecipe, Trainer, train_realtime
from dreamland.training.samples import Samples
from dreamland.training.schedule import Schedule
from dreamland.world.street import built_in_street


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return str(tiny_resnet.save(tmp_path_factory.mktemp("resnet")))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Stand-ins for photos: three with labels, one without, and one held out."""
    folder = tmp_path_factory.mktemp("photos")
    layers = RENDERER.draw(street_shots("town", range(0, 100, 20), (160, 220)))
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


def repainted(run, layers):
    """By the network alone, with no look."""
    weights = read_weights(run / "realtime.safetensors") | {VARIETY: np.zeros(1, np.float32)}
    return CpuRealtime(weights).generate(layers, layers.preserved(), [], [0] * len(layers.image)).astype(float)


def test_real_photos_teach_it_to_make_unseen_streets_look_more_real(real_data, tmp_path):
    """The judge is KID on DINOv2's features against held-out photos. Training sees neither those nor DINOv2.

    So short a run gains about 7% with its looks, and 2.5% to 4% without, by processor. Without looks, one on the
    simulator's own frames in place of photos gains under 0.5%, and fails.
    """
    source = real_data / "photos" / "driveai"
    (tmp_path / "photos").mkdir()
    for path in find_photos(source)[::8]:  # they have no labels
        shutil.copy(path, tmp_path / "photos")
    recipe = RealtimeRecipe(steps=160, batch=2, streets=4, learning_rate=2e-3)
    weights = train_realtime(tmp_path / "photos", tmp_path / "out", recipe, "cpu")
    judge = Dino("cpu")
    held_out = [read_photo(path, (144, 256)).image for path in find_photos(source, held_out=True)[::2]]
    real = np.stack([judge.features(photo) for photo in held_out])

    def unreality(images):
        return kid(np.stack([judge.features(image) for image in images]), real)

    unseen = RENDERER.draw([shot for seed in range(9, 13) for shot in street_shots("town", [10, 40, 70], seed=seed)])
    before = unreality(unseen.image)
    assert unreality(load_generator(weights).generate(unseen, unseen.preserved(), [], range(12))) < 0.97 * before
    assert unreality(repainted(weights.parent, unseen).astype(np.uint8)) < 0.99 * before


class Teacher:
    """It brightens the ground and darkens the buildings, which a network can copy only by reading its conditions."""

    fingerprint = "teacher"
    slow = False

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
    assert read_weights(tmp_path / "out/realtime.safetensors")[VARIETY] == 0  # the teacher's look is the one wanted


def test_two_processes_share_their_gradients(photos, resnet, tmp_path):
    arguments = (
        f"train realtime --photos {photos} --steps 3 --batch 1 --streets 1 --width 2 --features {resnet}".split()
    )
    launch = [
        sys.executable,
        *["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"],
    ]
    command = [*launch, "-m", "dreamland", *arguments, "--device", "cpu", "--out", tmp_path / "two"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(command, check=True, env=environment, timeout=300)
    refused = subprocess.run([*command, "--seed", "1"], env=environment, timeout=300, capture_output=True, text=True)
    assert refused.returncode and "seed was 0" in refused.stderr  # and no process is left waiting for the others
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
    head = read_weights(whole)["head.weight"]
    assert head[:3].any() and not head[3:].any()  # photos teach no change of hue
    assert load_generator(whole).fingerprint != load_generator("realtime").fingerprint
    with pytest.raises(ValueError, match="steps was 4"):
        train_realtime(photos, tmp_path / "parts", RealtimeRecipe(steps=9, features=resnet), "cpu")


def test_a_checkpoint_from_before_depth_resumes_at_its_own_widths(photos, resnet, tmp_path, monkeypatch):
    recipe = RealtimeRecipe(steps=2, batch=1, streets=1, features=resnet)
    with monkeypatch.context() as patch:
        patch.setattr("dreamland.training.realtime.WIDTHS", (16, 32, 48, 64))
        train_realtime(photos, tmp_path, recipe, "cpu")
    state = torch.load(tmp_path / "checkpoint.pt") | {"step": 1}
    for tensors in (state["network"], state["average"], *state["optimiser"]["state"].values()):
        tensors.pop(VARIETY, None)
        tensors.update({name: value[:, :3] for name, value in tensors.items() if value.shape == (16, 4, 4, 4)})
    trainer = Trainer(recipe, "cpu", state)
    assert trainer.loop.step == 1 and not trainer.network["stem"].weight[:, 3].any()
    trainer.advance(Samples.prepare(photos, 1, trainer.features, np.random.default_rng(0)))
    assert widths_of(trainer.average.weights()) == (16, 32, 48, 64) and trainer.network["stem"].weight[:, 3].any()


@pytest.mark.filterwarnings("ignore:.*cannot be read as photos")
def test_a_run_among_its_own_photos_resumes_and_finished_weights_are_never_trained_over(photos, resnet, tmp_path):
    source = shutil.copytree(photos, tmp_path / "photos")
    recipe = RealtimeRecipe(steps=1, batch=1, streets=1, features=resnet)
    for _ in range(2):
        train_realtime(source, source / "run", recipe, "cpu")
    (source / "run/checkpoint.pt").unlink()
    with pytest.raises(ValueError, match="holds trained weights"):
        train_realtime(source, source / "run", recipe, "cpu")


def test_the_schedule_rises_and_then_anneals_as_torchs_does():
    schedule = Schedule(peak=0.1, steps=50, warm_up=4, floor=0.2, power=2)
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.1)
    reference = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, T_max=50, eta_min=0.02)
    expected = []
    for _ in range(50):
        expected += reference.get_last_lr()
        optimiser.step()
        reference.step()
    assert [schedule.learning_rate(step) for step in range(50)] == pytest.approx([0.025, 0.05, 0.075, *expected[3:]])
