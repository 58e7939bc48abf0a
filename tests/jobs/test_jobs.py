import imageio_ffmpeg
import numpy as np
import pytest

from dreamland.core import checks
from dreamland.core.outputs import atomic, video_writer
from dreamland.jobs import intervals


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a.txt") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_video_keeps_its_frames_and_colours(tmp_path):
    path = tmp_path / "-vidéo 1.mp4"
    with video_writer(path, (32, 48), 10) as write:
        for _ in range(5):
            write(np.full((32, 48, 3), (200, 40, 90), np.uint8))
    header, *frames = imageio_ffmpeg.read_frames(str(path))
    assert (header["size"], len(frames)) == ((48, 32), 5)
    np.testing.assert_allclose(list(frames[2][:3]), (200, 40, 90), atol=4)


def test_intervals_match_worked_values():
    assert intervals.rate([True] * 8 + [False] * 2) == pytest.approx(
        {"mean": 0.8, "low": 0.4902, "high": 0.9433}, abs=1e-4
    )
    assert intervals.mean([1, 2, 3]) == pytest.approx({"mean": 2, "low": -0.4841, "high": 4.4841}, abs=1e-4)


def test_a_grouped_rate_counts_groups_where_their_outcomes_all_agree():
    assert intervals.grouped_rate([True] * 60, [0, 1, 2] * 20) == intervals.rate([True] * 3)
    assert intervals.grouped_rate([True, False] * 30, [0] * 60) == {"mean": 0.5, "low": None, "high": None}


def test_a_missing_extra_is_named():
    with pytest.raises(ModuleNotFoundError, match=r"pip install '\.\[rl\]'"):
        checks.require("no_such_module", "rl")
