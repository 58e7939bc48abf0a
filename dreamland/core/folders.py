"""The one owner of every command's output. docs/outputs.md gives the rules as a user meets them."""

import glob
import json
import os
import shutil
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from types import TracebackType
from typing import Self

import filelock
from tqdm import tqdm

from dreamland.core.digests import input_digest
from dreamland.core.errors import InTheWayError
from dreamland.core.formats import JsonObject
from dreamland.core.outputs import OWNERS, PathLike, write_json
from dreamland.core.record import GROWING, Record, stamp_of
from dreamland.core.unrecorded import is_our_video, json_object

PRIVATE = ".dreamland"  # begins each record's name, and names the folder of a run's lock and half-written files
Contents = Mapping[str, Iterable[Path]]  # the files of each input, by the input's name for users, such as "photos"


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _holding(output: Path, private: Path) -> Iterator[Path]:
    """Lock an output or refuse at once, and yield an empty scratch folder. The system ends a killed run's lock.

    The lock and the scratch folder are in `private`, which is removed afterwards. So are the folders above it that
    were made for it, if they are still empty.
    """
    made = list(takewhile(lambda folder: not folder.exists(), private.parents))
    private.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(private / "lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise OSError(f"Another run is writing {output}. Wait for it to end, or choose a new --out.") from None
    scratch = private / "scratch"
    try:
        shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
        scratch.mkdir()
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        # filelock notices a lock file that is deleted as it is taken. Windows does not let an open one be deleted.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        _remove_if_empty([private, *made])


class OutputFolder:
    """A command's hold on its output folder, as a context manager. Call `resume` or `replacing` once inside it.

    While it is open, no other run can open the folder, and whatever this process writes below it through `outputs`
    enters its record. Such a write never replaces an input, or a file whose contents the record does not have.

    Args:
        path: The folder. It is made if need be, and removed again if the command fails before it has written anything.
        command: As a user types it, such as "rl train". Each command has a record of its own.
        outputs: Globs of what the command writes. They serve to refuse at the start, not after the work, and to take
            over a folder that has no record.
        inputs: The files that the command reads.
    """

    def __init__(self, path: PathLike, command: str, outputs: Sequence[str], inputs: Iterable[Path] = ()) -> None:
        self.path = Path(path)
        self._command = command
        self._outputs = outputs
        self._inputs = {file.resolve() for file in inputs}
        self._root = self.path.absolute()
        self._manifest: str | None = None
        self._is_new = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._scratch = stack.enter_context(_holding(self.path, self._root / PRIVATE))
            self._device = self._scratch.stat().st_dev
            self._record = Record(self._root / f"{PRIVATE}-{self._command.replace(' ', '-')}.jsonl")
            OWNERS[self._root] = self
            stack.callback(OWNERS.pop, self._root)
            self._closing = stack.pop_all()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._closing:
            if error is None or not self._is_new:
                return
            # With a manifest, the work may so far be only in folders below, which have records of their own.
            has_written = self._holds_work() if self._manifest else self._holds_recorded_files()
            if not has_written:
                self._remove_manifest()
                self._record.delete()

    # Commands that go on from where they stopped

    def resume(
        self,
        settings: JsonObject,
        contents: Contents | None = None,
        *,
        manifest: str | None = None,
        unrecorded: Callable[[], JsonObject | None] | None = None,
        upgrade: Callable[[str], str] = str,
    ) -> None:
        """Begin the work, or go on with it if it was begun with the same settings and inputs.

        Args:
            settings: All else that decides the output, as plain data.
            contents: The inputs whose contents `settings` does not already tell.
            manifest: A file in which the folder shows `settings`, which then need a `format`. Where there is no record,
                it tells that the folder is this command's.
            unrecorded: Without a manifest, gives the settings of a folder that has no record, or None if it is not
                this command's.
            upgrade: Brings the JSON text of stored settings to this release's terms.

        Raises:
            ValueError: The folder holds the output of other settings or inputs, or someone else's file is in the way.
        """
        self._manifest = manifest
        settings = json.loads(json.dumps(settings, default=str))
        inputs = {name: self._without_outputs(files) for name, files in (contents or {}).items()}
        digests = {name: input_digest(files) for name, files in inputs.items() if files}
        header = {"settings": settings, "inputs": digests}

        def upgraded(stored: JsonObject) -> JsonObject:
            return json.loads(upgrade(json.dumps(stored)))

        if self._record.header is not None:
            stored = self._record.header
            changes = _changed(upgraded(stored.get("settings", {})), settings)
            changes += [f"the {name} changed" for name in _differing(stored.get("inputs", {}), digests)]
            if changes:
                self._start_again(header, changes)
        elif (older := unrecorded() if unrecorded else self._manifest_settings(settings)) is not None:
            # Settings that were added since cannot be compared.
            changes = _changed(upgraded(older), {key: settings[key] for key in older if key in settings})
            if changes:
                self._start_again(header, changes)
            else:
                self._take_over(header)
        else:
            strangers_file = next(self._outputs_and_manifest(), None)
            if strangers_file is not None:
                raise self._in_the_way(strangers_file)
            self._start(header)
        if manifest and not (self.path / manifest).exists():
            write_json(self.path / manifest, settings)

    def has(self, path: Path) -> bool:
        """Whether an earlier run finished the file `path`. Raises `ValueError` if someone else's file is there."""
        if not os.path.lexists(path):
            return False
        if not path.is_file() or not self._record.has_size_of(self._name(path), path):
            raise self._in_the_way(path)
        return True

    def log(self, path: Path) -> Path:
        """Enter `path` in the record as a file that the caller adds to in place, and return it."""
        self.has(path)
        self._record.add(self._name(path), GROWING)
        return path

    def _manifest_settings(self, settings: JsonObject) -> JsonObject | None:
        stored = json_object(self.path / self._manifest) if self._manifest else {}
        return stored if stored and stored.get("format") == settings["format"] else None

    def _start(self, header: JsonObject) -> None:
        self._record.start(header, {})
        self._is_new = True

    def _start_again(self, header: JsonObject, changes: list[str]) -> None:
        """A run that wrote nothing leaves the folder free."""
        if self._holds_work():
            raise ValueError(
                f"{self.path} holds the output of other inputs or settings: {'; '.join(changes)}. "
                "Use the same ones, or choose a new --out."
            )
        if self._manifest and self._record.header is not None:
            self._require_replaceable(self.path / self._manifest)
        self._remove_manifest()
        self._start(header)

    def _take_over(self, header: JsonObject) -> None:
        files = [path for path in self._outputs_and_manifest() if path.is_file()]
        files = [path for path in files if path.suffix != ".mp4" or is_our_video(path)]
        self._record.start(header, self._stamps(files))
        if header["inputs"]:
            names = " and ".join(header["inputs"])
            warnings.warn(
                f"{self.path} does not record which {names} it was begun with. If you have changed any since, "
                "choose a new --out.",
                stacklevel=4,
            )

    def _holds_recorded_files(self) -> bool:
        return any((self.path / name).exists() for name in self._record.stamps if name != self._manifest)

    def _holds_work(self) -> bool:
        return self._holds_recorded_files() or any(self._existing(*self._outputs))

    def _remove_manifest(self) -> None:
        if self._manifest:
            manifest = Path(self._manifest)
            (self.path / manifest).unlink(missing_ok=True)
            _remove_if_empty(self.path / folder for folder in manifest.parents[:-1])

    # Commands that make their whole output each time

    @contextmanager
    def replacing(self, unrecorded: Callable[[Path], Iterable[Path]], keep: Collection[str] = ()) -> Iterator[Path]:
        """Yield an empty folder, whose files take the place of the last run's if the block ends without an error.

        Until then the last run's output stays whole. Files in subfolders, such as a cache, are left as they are.

        Args:
            unrecorded: Gives this command's files in a folder that has no record.
            keep: Names that are neither written nor deleted.
        """
        if self._record.header is None:
            self._record.start({}, self._stamps(unrecorded(self.path)))
            self._is_new = True
        for path in self._existing(*self._outputs):
            if path.name not in keep:
                self._require_replaceable(path)
        staging = self._scratch / "new"
        staging.mkdir()
        yield staging
        staged = [path for path in sorted(staging.iterdir()) if path.name not in keep]
        for path in staged:
            self._require_replaceable(self.path / path.name)
        for path in staged:
            self._record.add(path.name, stamp_of(path))
        # All the old files go first, so that no kill can leave two runs' files side by side.
        for name in self._record.stamps:
            if name == Path(name).name and name not in keep and self._is_replaceable(self.path / name):
                (self.path / name).unlink(missing_ok=True)
        for path in staged:
            path.replace(self.path / path.name)

    # What `outputs.atomic` calls

    def scratch_folder(self, target: Path) -> Path:
        # A file can be moved in one step only within a disk, and a subfolder may be a link to another.
        return self._scratch if target.parent.stat().st_dev == self._device else target.parent

    def admit(self, scratch: Path, target: Path) -> bool:
        name = self._name(target)
        if name.startswith(PRIVATE):
            return True
        if self._record.header is None:
            raise RuntimeError(f"{target} was written before `resume` or `replacing` was called.")
        stamp = stamp_of(scratch)
        if self._is_input(target) and stamp_of(target) == stamp:
            return False
        self._require_replaceable(target)
        self._record.add(name, stamp)
        return True

    # Whose a file is

    def _name(self, path: Path) -> str:
        return path.absolute().relative_to(self._root).as_posix()

    def _existing(self, *patterns: str) -> Iterator[Path]:
        for pattern in patterns:
            yield from self.path.glob(pattern)

    def _outputs_and_manifest(self) -> Iterator[Path]:
        yield from self._existing(*self._outputs)
        if self._manifest:
            yield from self._existing(self._manifest)

    def _without_outputs(self, files: Iterable[Path]) -> list[Path]:
        """This folder may lie within an input's, where its outputs would pass for a change of that input."""
        anchored = [f"{glob.escape(str(self._root.resolve()))}/{pattern}" for pattern in self._outputs]
        return [file for file in files if not any(map(file.resolve().match, anchored))]

    def _stamps(self, files: Iterable[Path]) -> dict[str, str]:
        progress = tqdm(sorted(files), "Recording the folder's files", unit="file", delay=2, leave=False)
        return {self._name(path): stamp_of(path) for path in progress}

    def _is_input(self, path: Path) -> bool:
        return path.exists() and path.resolve() in self._inputs

    def _is_replaceable(self, path: Path) -> bool:
        if not os.path.lexists(path):
            return True
        return not self._is_input(path) and self._record.has_contents_of(self._name(path), path)

    def _require_replaceable(self, path: Path) -> None:
        if not self._is_replaceable(path):
            raise self._in_the_way(path)

    def _in_the_way(self, path: Path) -> InTheWayError:
        if self._is_input(path):
            return InTheWayError(f"That would replace the input {path}. Choose a new --out.", path)
        if self._name(path) in self._record.stamps:
            fault = f"has been edited or damaged since `dreamland {self._command}` wrote it"
        else:
            fault = f"is in the way, and `dreamland {self._command}` did not write it"
        return InTheWayError(f"{path} {fault}. Move or delete it, or choose a new --out.", path)


def _differing(first: JsonObject, second: JsonObject) -> list[str]:
    return [key for key in first | second if first.get(key) != second.get(key)]


def _changed(stored: JsonObject, wanted: JsonObject) -> list[str]:
    """A phrase for each setting that differs, with what it was if that is short enough to read."""
    phrases = []
    for key in _differing(stored, wanted):
        if isinstance(stored.get(key), dict) and isinstance(wanted.get(key), dict):
            phrases += _changed(stored[key], wanted[key])
            continue
        before = json.dumps(stored.get(key)) if key in stored else "not given"
        phrases.append(f"{key} was {before}" if len(before) <= 80 else f"{key} changed")
    return phrases


@contextmanager
def output_file(path: Path, is_ours: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Hold a command's one output file, as `OutputFolder` holds a folder, and yield the scratch path to write it at.

    Args:
        path: The file, which appears if the block ends without an error.
        is_ours: Tells by its contents whether a file is this command's. Only such a one, or an empty one, is replaced.
    """

    def require_replaceable() -> None:
        if not os.path.lexists(path):
            return
        if path.is_file() and (path.stat().st_size == 0 or (is_ours is not None and is_ours(path))):
            return
        raise InTheWayError(f"{path} is in the way. Move or delete it, or name a new file.", path)

    require_replaceable()
    with _holding(path, path.absolute().with_name(f"{PRIVATE}-{path.name}")) as scratch:
        yield scratch / path.name
        require_replaceable()
        (scratch / path.name).replace(path)
