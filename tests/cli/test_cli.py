import json
import sys
import tomllib
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from dreamland import Episode
from dreamland.cli import doctor, main
from dreamland.renderers.replay import replay
from dreamland.simulators.metadrive.engine import PYTHON_VARIABLE

SAMPLE = Path(__file__).parents[1] / "samples" / "episode-v1.npz"


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_demo(metadrive, tmp_path):
    assert run("demo", "--out", tmp_path, "--steps", 5, "--size", "128x72") == 0
    still = np.asarray(Image.open(tmp_path / "demo.png")).astype(int)
    panels = [still[top : top + 72, left : left + 128][16:] for top in (0, 72) for left in (0, 128)]
    assert all(panel.std() > 15 for panel in panels) and len({panel.tobytes() for panel in panels}) == 4
    assert (
        imageio_ffmpeg.count_frames_and_secs(tmp_path / "demo.mp4")[0]
        == len(Episode.load(tmp_path / "episode.npz").frames)
        == 6
    )


def test_with_no_metadrive_the_demo_drives_in_a_city_and_the_doctor_is_content(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "metadrive", None)
    monkeypatch.delenv(PYTHON_VARIABLE, raising=False)
    assert run("demo", "--out", tmp_path, "--steps", 2, "--size", "64x36", "--renderer", "sim") == 0
    assert Episode.load(tmp_path / "episode.npz").scene.city is not None
    assert run("doctor") == 0
    assert "DreamlandDrive-v0 needs: not installed" in capsys.readouterr().out


def test_render_resumes_and_does_not_mix_settings(tmp_path, capsys):
    command = [
        "render",
        SAMPLE,
        "--out",
        tmp_path,
        "--size",
        "65x33",
        "--cameras",
        "surround",
        "--layers",
        "--device",
        "cpu",
    ]
    assert run(*command, "--prompt", "night") == 0
    (tmp_path / "back" / "000001.png").unlink()
    kept = (tmp_path / "back" / "000000.png").stat().st_ino
    assert run(*command, "--prompt", "night") == 0
    layers, images = next(
        replay(Episode.load(SAMPLE), size=(33, 65), cameras="surround", prompt="night", frames=[1], device="cpu")
    )
    np.testing.assert_array_equal(Image.open(tmp_path / "back" / "000001.png"), images[3])
    np.testing.assert_array_equal(np.load(tmp_path / "back" / "000001.npz")["depth"], layers.depth[3])
    assert (tmp_path / "back" / "000000.png").stat().st_ino == kept
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "video.mp4")[0] == 3
    assert run(*command, "--prompt", "fog") == 2 and "other inputs or settings" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["render", "nowhere.npz"], "nowhere.npz"),
        (["render", __file__], "not an episode"),
        (["render", SAMPLE, "--renderer", "oil"], "realtime, sim"),
        (["render", SAMPLE, "--size", "9999x9999"], "4096"),
        (["render", SAMPLE, "--cameras", '{"../up": {}}'], "folders"),
        (["demo", "--scenarios", "nowhere"], "does not exist"),
        (["rl", "eval", "nowhere"], "expert, random, straight"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(tmp_path, capsys, arguments, message):
    assert run(*arguments, "--out", tmp_path) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_doctor(metadrive, capsys):
    assert run("doctor") == 0 and "MetaDrive: works" in capsys.readouterr().out
    assert run("doctor", "--python", "nowhere") == 1 and "pip install metadrive-simulator" in capsys.readouterr().out


def test_the_doctor_knows_every_extra():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert set(doctor._EXTRAS) == set(project["optional-dependencies"]) - {"all", "dev"}


def test_an_adapter_alone_asks_for_a_citys_rating(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("dreamland.evaluation.scoring.held_out_photos", lambda folder: [])
    city = SAMPLE.with_name("city-v2")
    options = ["--photos", tmp_path, "--renderer", "sim", "--device", "cpu", "--out", tmp_path / "scores"]
    assert run("evaluate", "--city", city, "--adapter", tmp_path / "missing", *options) == 2
    assert "is not a folder with a peft" in capsys.readouterr().err


def test_rl_eval_passes_options_on(metadrive, tmp_path, capsys):
    assert (
        run(
            "rl",
            "eval",
            "straight",
            "--out",
            tmp_path,
            "--episodes",
            2,
            "--videos",
            0,
            "-o",
            "horizon=4",
            "-o",
            "map=S",
        )
        == 0
    )
    assert [row["steps"] for row in json.loads((tmp_path / "scores.json").read_text())["episodes"]] == [4, 4]
    assert "route_completion" in capsys.readouterr().out
