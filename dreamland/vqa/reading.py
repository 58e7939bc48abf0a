"""Reading question sets: MetaVQA's JSON, and InternVL's conversations with or without their meta file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from tqdm import tqdm

from dreamland.core.outputs import PathLike, read_json, read_text
from dreamland.datasets.photos import open_photo
from dreamland.vqa.parsing import parse_answer
from dreamland.vqa.records import FORMAT, MANIFEST, QUESTIONS, VERSION, Question, inline_options

MAX_BYTES, MAX_TEXT = 2**30, 20_000  # of a file; characters of a question or an answer
_SHOWN = 20  # faults
_LABELS = ("type", "domain", "renderer", "split", "scenario", "explanation")
Entry = tuple[str, Any, Path]  # an id, a record in MetaVQA's form or else what is wrong with it, and its images' folder


class _Pictures:
    """Finds images, only ever within their folder: a set from a stranger must not send other files to an endpoint."""

    def __init__(self) -> None:
        self._found: dict[tuple[Path, str], Path] = {}
        self._names: dict[Path, PureWindowsPath] = {}

    def find(self, name: Any, root: Path) -> Path:
        if isinstance(name, list) and len(name) == 1:
            name = name[0]
        if not isinstance(name, str) or not name:
            raise ValueError("it must name one image")
        if (root, name) not in self._found:
            self._found[root, name] = self._search(name, root)
        return self._found[root, name]

    def _search(self, name: str, root: Path) -> Path:
        given = PureWindowsPath(name)  # which takes either slash
        parts = given.parts[bool(given.anchor) :]
        # Published sets keep their authors' absolute paths, whose ends are what is left in a copy.
        starts = [n for n in range(len(parts)) if n < len(parts) - 1 or parts[n - 1] == root.absolute().name]
        for path in (root.joinpath(*parts[start:]) for start in (starts if given.anchor else [0])):
            if ".." not in parts and path.is_file():
                if self._names.setdefault(path, given) != given and given.anchor and self._names[path].anchor:
                    raise ValueError(f"its image {name!r} and {str(self._names[path])!r} would both be {path}")
                open_photo(path)
                return path
        raise ValueError(f"its image {name!r} is not in {root}")


def _question(name: str, record: Any, root: Path, pictures: _Pictures) -> Question:
    if not isinstance(record, dict):
        raise ValueError(record if isinstance(record, ValueError) else "it is not an object")
    text, answer, options = record.get("question"), record.get("answer"), record.get("options")
    for key, value in (("question", text), ("answer", answer)):
        if not isinstance(value, str) or not 0 < len(value.strip()) <= MAX_TEXT or re.search("[\ud800-\udfff]", value):
            raise ValueError(f"its {key} must be text of 1 to {MAX_TEXT} characters")
    assert isinstance(text, str) and isinstance(answer, str)
    if options and not (isinstance(options, dict) and all(re.fullmatch("[A-Za-z]", key) for key in options)):
        raise ValueError("its options must be an object whose keys are letters")
    options = {key.upper(): str(value) for key, value in (options or inline_options(text)).items()}
    if options:
        same = [key for key, value in options.items() if value.casefold() == answer.strip().casefold()]
        letter = answer.strip().upper() if len(answer.strip()) == 1 and not same else parse_answer(answer, options)
        if (letter := answer if answer in options else same[0] if same else letter) not in options:
            raise ValueError(f"its answer {answer[:40]!r} is not among its options {', '.join(options)}")
        answer = str(letter)
    elif re.fullmatch("[A-Z]", answer):
        raise ValueError(f"its answer is {answer}, but it has no options")
    labels: dict[str, Any] = {key: str(record[key]) for key in _LABELS if record.get(key) is not None}
    labels["split"] = labels.get("split", "").lower()
    lists: dict[str, Any] = {key: record[key] for key in ("objects", "world") if isinstance(record.get(key), list)}
    frame = record["frame"] if isinstance(record.get("frame"), int) else 0
    # MetaVQA's `world` is a frame's folder, inside its scenario's.
    labels.setdefault("scenario", PureWindowsPath(str([*lists.get("world", []), ""][0])).parent.name)
    image = pictures.find(record.get("obs"), root)
    return Question(name, text, options, answer, image, frame=frame, **labels, **lists)


def _turns(name: str, line: Any, root: Path) -> Iterator[Entry]:
    """Each exchange of a conversation is a question."""
    turns = line.get("conversations") if isinstance(line, dict) else None
    speakers = [isinstance(turn, dict) and turn.get("from") for turn in turns] if isinstance(turns, list) else []
    first = int(speakers[:1] == ["system"])
    if not turns or len(speakers) < 2 or speakers[first:] != ["human", "gpt"] * (len(speakers) // 2):
        yield name, ValueError("its conversations must alternate from human and from gpt"), root
        return
    pairs = list(zip(turns[first::2], turns[first + 1 :: 2], strict=True))
    for number, (human, gpt) in enumerate(pairs):
        text = human.get("value")
        text = text.replace("<image>", "").strip() if isinstance(text, str) else None
        record = line | {"question": text, "answer": gpt.get("value"), "obs": line.get("image")}
        yield (name, record, root) if len(pairs) == 1 else (f"{name}.{number}", record | {"options": None}, root)


def _conversations(path: Path, root: Path, prefix: str = "") -> Iterator[Entry]:
    for number, text in enumerate(read_text(path, MAX_BYTES).split("\n"), start=1):
        if text.strip():
            try:
                line = json.loads(text)
            except (ValueError, RecursionError) as error:
                yield f"{prefix}line {number}", ValueError(f"it is not valid JSON ({error})"), root
            else:
                name = line.get("id", f"line {number}") if isinstance(line, dict) else f"line {number}"
                yield from _turns(f"{prefix}{name}", line, root)


def _entries(path: Path, images: Path | None) -> Iterator[Entry]:
    if path.suffix.lower() == ".jsonl":
        yield from _conversations(path, images or path.parent)
        return
    content = read_json(path, MAX_BYTES, unique=True)
    if not isinstance(content, dict) or not content:
        raise ValueError(f"{path} must be a JSON object of questions by their ids, or InternVL's meta file.")
    if not all(isinstance(entry, dict) and isinstance(entry.get("annotation"), str) for entry in content.values()):
        yield from ((name, record, images or path.parent) for name, record in content.items())
        return
    for name, entry in content.items():
        root = images or path.parent / str(entry.get("root", ""))
        if images is None and not root.resolve().is_relative_to(path.parent.resolve()):
            raise ValueError(f"{path} puts its images in {root}, outside its own folder. To allow that, use --images.")
        yield from _conversations(path.parent / entry["annotation"], root, f"{name}/" * (len(content) > 1))


def read_questions(source: PathLike, split: str | None = None, images: PathLike | None = None) -> list[Question]:
    """The questions of a folder or a file, once every record and image has been checked.

    Args:
        split: "train" or "test" leaves out the records that name another split.
        images: their folder, if not the file's own.
    """
    path = Path(source) / QUESTIONS if Path(source).is_dir() else Path(source)
    if not path.is_file():
        raise FileNotFoundError(f"There is no question set at {path}. If its generation was stopped, run that again.")
    manifest = read_json(path.parent / MANIFEST) if (path.parent / MANIFEST).is_file() else None
    if isinstance(manifest, dict) and manifest.get("format") == FORMAT and manifest.get("version") != VERSION:
        raise ValueError(f"{path} has version {manifest.get('version')}, and this release reads {VERSION}. Upgrade.")
    questions: dict[str, Question] = {}
    faults, pictures, entries = [], _Pictures(), _entries(path, None if images is None else Path(images))
    for name, record, root in tqdm(entries, "Checking", unit="question", delay=2):
        try:
            if name in questions:
                raise ValueError("its id is used twice")
            questions[name] = _question(name, record, root, pictures)
        except (ValueError, OSError) as error:
            faults.append(f"  {name[:60]!r}: {str(error)[:300]}")
    if faults:
        more = [f"  and {len(faults) - _SHOWN} more"] * (len(faults) > _SHOWN)
        raise ValueError("\n".join([f"{path} has faulty records:", *faults[:_SHOWN], *more]))
    chosen = [question for question in questions.values() if split is None or question.split in (split, "")]
    if not chosen:
        raise ValueError(f"{path} has no {split + ' ' if split else ''}questions.")
    return chosen
