import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, wait_until
from hypothesis import given
from hypothesis import strategies as st

from dreamland.core import digests, outputs
from dreamland.core.folders import OutputFolder, output_file
from dreamland.core.outputs import atomic, video_writer, write_bytes
from dreamland.core.record import Record
from dreamland.core.unrecorded import is_our_video

COUNT = """
import itertools, sys
from dreamland.core.folders import OutputFolder
from dreamland.core.outputs import write_bytes
with OutputFolder(sys.argv[1], "count", ["*.txt"]) as folder:
    folder.resume({})
    for number in itertools.count():
        write_bytes(folder.path / "latest.txt", str(number).encode())
        write_bytes(folder.path / f"{number}.txt", str(number).encode())
"""


def count(out, upto, settings=None, **inputs):
    """Write the missing files of 0.txt, 1.txt and so on, and return their numbers."""
    with OutputFolder(out, "count", ["*.txt"]) as folder:
        folder.resume(settings or {}, inputs)
        missing = [number for number in range(upto) if not folder.has(out / f"{number}.txt")]
        for number in missing:
            write_bytes(out / f"{number}.txt", str(number).encode())
        write_bytes(out / "latest.txt", b"done")
    return missing


def test_another_process_is_refused_until_it_is_killed_and_then_its_work_is_kept(tmp_path):
    with subprocess.Popen([sys.executable, "-c", COUNT, tmp_path]) as process:
        try:
            wait_until((tmp_path / "20.txt").exists)
            with pytest.raises(OSError, match="Another run is writing"):
                count(tmp_path, 1)
        finally:
            process.kill()
    done = len(list(tmp_path.glob("[0-9]*.txt")))
    assert count(tmp_path, done + 2) == [done, done + 1]
    assert [path.name for path in tmp_path.glob(".*")] == [".dreamland-count.jsonl"]


@given(st.lists(st.text(min_size=1), min_size=1, max_size=4, unique=True), st.data())
def test_a_record_that_is_cut_off_anywhere_keeps_its_whole_lines(tmp_path_factory, names, data):
    path = tmp_path_factory.mktemp("record") / "record"
    record = Record(path)
    record.start({}, {})
    ends = [path.stat().st_size]
    for name in names:
        record.add(name, "1 a")
        ends.append(path.stat().st_size)
    cut = data.draw(st.integers(ends[0], ends[-1]))
    os.truncate(path, cut)
    Record(path).add("later file", "2 b")
    kept = [name for name, end in zip(names, ends[1:], strict=True) if end <= cut]
    assert list(Record(path).stamps) == [*kept, "later file"]


@pytest.mark.parametrize("text", ["DONE", "longer than it was"])
def test_a_file_that_its_user_changed_is_no_longer_ours(tmp_path, text):
    count(tmp_path, 1)
    (tmp_path / "latest.txt").write_text(text)
    with pytest.raises(ValueError, match=r"latest\.txt has been edited"):
        count(tmp_path, 1)
    assert (tmp_path / "latest.txt").read_text() == text


def test_a_strangers_file_that_comes_later_is_neither_used_nor_replaced(tmp_path):
    count(tmp_path, 1)
    (tmp_path / "1.txt").write_text("1")
    (tmp_path / "link.txt").symlink_to("nowhere")
    with pytest.raises(ValueError, match=r"1\.txt is in the way"):
        count(tmp_path, 2)
    with OutputFolder(tmp_path, "count", []) as folder, pytest.raises(ValueError, match=r"link\.txt is in the way"):
        folder.resume({})
        write_bytes(tmp_path / "link.txt", b"ours")


def test_the_folder_and_its_inputs_may_move_but_not_change(tmp_path):
    (tmp_path / "a.jpg").write_text("photo")
    count(tmp_path / "out", 1, {"size": (1, 2)}, photos=[tmp_path / "a.jpg"])
    out = (tmp_path / "out").rename(tmp_path / "moved [1]")
    photo = (tmp_path / "a.jpg").rename(tmp_path / "b.jpg")
    assert count(out, 2, {"size": (1, 2)}, photos=[photo]) == [1]
    photo.write_text("PHOTO")
    with pytest.raises(ValueError, match=r"size was \[1, 2\]; the photos changed"):
        count(out, 2, {"size": (2, 2)}, photos=[photo])


def test_outputs_within_an_inputs_folder_are_no_part_of_that_input(tmp_path):
    (tmp_path / "0.txt").write_text("an input")
    for missing in ([0], []):
        assert count(tmp_path / "out [1]", 1, texts=sorted(tmp_path.rglob("*.txt"))) == missing
    (tmp_path / "0.txt").write_text("another")
    with pytest.raises(ValueError, match="the texts changed"):
        count(tmp_path / "out [1]", 1, texts=sorted(tmp_path.rglob("*.txt")))


def test_a_large_input_is_known_by_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "READ_WHOLE", 0)
    found = set()
    for content in (bytes(10**6), bytes(10**6 + 1), bytes(10**6 - 1) + b"x", bytes(500_000) + b"x" + bytes(499_999)):
        (tmp_path / "weights").write_bytes(content)
        found.add(digests.input_digest([tmp_path / "weights"]))
    assert len(found) == 4


def test_a_run_that_fails_before_it_writes_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), OutputFolder(tmp_path / "a/b", "count", ["*.txt"]) as folder:
        folder.resume({"format": "count"}, manifest="parts/job.json")
        assert json.loads((tmp_path / "a/b/parts/job.json").read_text()) == {"format": "count"}
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_replacing_deletes_only_its_own_stale_files_and_only_when_it_succeeds(tmp_path):
    def replace(*names, fails=False):
        with OutputFolder(tmp_path, "make", names) as folder, folder.replacing(lambda _: []) as staging:
            for name in names:
                write_bytes(staging / name, b"ours")
            if fails:
                raise KeyboardInterrupt

    replace("a", "b", "c")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        replace("d", fails=True)
    assert contents(tmp_path) == before
    (tmp_path / "c").write_text("mine")
    replace("a")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["a", "c"]


def test_a_file_that_appears_while_one_is_being_made_is_kept(tmp_path):
    with pytest.raises(ValueError, match="in the way"), output_file(tmp_path / "a.json") as scratch:
        scratch.write_text("ours")
        (tmp_path / "a.json").write_text("mine")
    assert contents(tmp_path) == {"a.json": b"mine"}


def test_a_writers_private_mode_gives_way_to_the_umasks(tmp_path):
    (tmp_path / "usual").touch()
    with atomic(tmp_path / "weights") as scratch:
        scratch.chmod(0o600)
    assert (tmp_path / "weights").stat().st_mode == (tmp_path / "usual").stat().st_mode


def film(path, frames):
    rng = np.random.default_rng(0)
    with video_writer(path, (64, 64), 10) as write:
        for _ in range(frames):
            write(rng.integers(255, size=(64, 64, 3), dtype=np.uint8))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize("frames", [1, 300], ids=["at the end", "on the way"])
def test_a_full_disk_is_an_error_and_publishes_no_video(tmp_path, monkeypatch, frames):
    film(tmp_path / "a.mp4", 2)
    before = contents(tmp_path)
    command = outputs._ffmpeg_command
    monkeypatch.setattr(outputs, "_ffmpeg_command", lambda _, *rest: [*command("-f", *rest), "mp4", "/dev/full"])
    with pytest.raises(OSError, match=r"a\.mp4.*No space left"):
        film(tmp_path / "a.mp4", frames)
    assert contents(tmp_path) == before and is_our_video(tmp_path / "a.mp4")
