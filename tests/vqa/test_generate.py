import json
import re
from collections import Counter, defaultdict

import datasets
import numpy as np
import pytest
from helpers import contents
from PIL import Image

from dreamland import Episode
from dreamland.cli import main
from dreamland.renderers.replay import replay
from dreamland.vqa import answer_reward, load_world, painting, read_questions, scoring
from dreamland.vqa.question_types import QUESTION_TYPES, TEXT_DECIDES
from dreamland.world.actors import xy
from dreamland.world.street import built_in_street


def generate(out, *options):
    assert main(["vqa", "generate", "--out", str(out), "--device", "cpu", *map(str, options)]) == 0
    return read_questions(out)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    out = tmp_path_factory.mktemp("set")
    options = "--questions 2400 --test 0.5 --steps 400 --renderer sim --workers 1 --per-picture 14"
    return out, generate(out, *options.split())


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets")
    for seed in range(3):
        built_in_street(seed, 12, dt=0.5).save(folder / f"{seed}.npz")
    return [
        "--from",
        *sorted(folder.iterdir()),
        "--types",
        "identify_type",
        "grounding",
        "pick_closer",
        "--extras",
        3,
        "--questions",
        40,
    ]


def test_a_set_is_balanced_and_its_text_gives_nothing_away(made):
    train, test = ([q for q in made[1] if q.split == split] for split in ("train", "test"))
    assert len(train) == len(test) == 1200 and not {q.scenario for q in train} & {q.scenario for q in test}
    assert len({q.type for q in made[1]}) >= len(QUESTION_TYPES) - 2  # so few moments may lack a block of the rarest
    assert {q.type for q in train if not q.options} == {"describe_scenario"} and all(q.options for q in test)
    assert max(Counter(q.scenario for q in made[1]).values()) < 0.02 * len(made[1])
    assert max(Counter(q.type for q in train if q.options).values()) < 50
    train, test = ([q for q in own if q.options and q.type not in TEXT_DECIDES] for own in (train, test))
    chance = np.mean([1 / len(q.options) for q in test])
    hints = {
        "letter": lambda q, letter: letter,
        "words": lambda q, letter: q.options[letter],
        "length": lambda q, letter: len(q.options[letter]),
        "rank": lambda q, letter: sorted(q.options.values()).index(q.options[letter]),
        "cited first": lambda q, letter: q.text.find(q.options[letter]) < 28,
        "words and question": lambda q, letter: (
            re.sub(r"<\d+>", "", q.text.partition("Choose")[0]),
            q.options[letter],
        ),
    }
    for name, hint in hints.items():  # a blind model that learns how often each hint is right
        seen = defaultdict(list)
        for q in train:
            for letter in q.options:
                seen[q.type, hint(q, letter)].append(letter == q.answer)
        guesses = [max(q.options, key=lambda key: np.mean([*seen[q.type, hint(q, key)], 0.3])) for q in test]
        assert np.mean([g == q.answer for g, q in zip(guesses, test, strict=True)]) == pytest.approx(
            chance, abs=0.05
        ), name


def test_answers_follow_from_the_stored_world(made):
    out, questions = made
    asked = [q for q in questions if q.type == "identify_distance"]
    for q in asked:
        rows = Episode.load(out / q.world[0]).frames[q.frame]
        distance = np.hypot(*(xy(rows[rows["id"] == q.objects[0]][0]) - xy(rows[0])))
        assert q.answer_text.startswith("close" if distance <= 10 else "medium" if distance <= 30 else "far")
        assert f"{distance:.1f} m" in q.explanation
    assert len(asked) > 50 and all(len(set(q.options.values())) == len(q.options) for q in questions)


def test_a_world_is_loaded_with_its_city_and_is_all_the_citys_own(made):
    out, questions = made
    question = next(q for q in questions if q.type == "count_vehicles")
    (_, (image,)), *_ = replay(
        load_world(out, question), frames=[question.frame], size=(288, 512), renderer="sim", device="cpu"
    )
    assert (image != np.asarray(Image.open(question.image))).mean() < 0.01  # but for what blinks or sways
    assert {len(q.images) for q in questions} == {1, 3, 6}


def test_the_boxes_only_baseline_solves_rankings_and_not_what_needs_the_picture(made):
    test = [q for q in made[1] if q.split == "test"]
    rankings = [q for q in test if q.type.startswith("order_")]
    headline = [q for q in test if scoring.needs_picture(q)]
    assert scoring.boxes_only(rankings)["mean"] > 0.95 and len(headline) > 100
    assert scoring.boxes_only(headline)["mean"] < scoring.chance(headline) + 0.2


def test_trl_tunes_a_model_on_the_parquet_files(made, tiny_vlm, tmp_path):
    trl = pytest.importorskip("trl")
    rows = datasets.load_dataset(str(made[0]), split="train", cache_dir=tmp_path)
    counts = [len(q.images) for q in made[1] if q.split == "train"]
    settings = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "report_to": [], "save_strategy": "no"}
    config = trl.SFTConfig(str(tmp_path), max_steps=6, learning_rate=1e-2, logging_steps=1, max_length=None, **settings)
    rows = rows.select([counts.index(1), counts.index(3)])
    trainer = trl.SFTTrainer(tiny_vlm("llava"), config, train_dataset=rows)
    assert len(next(iter(trainer.get_train_dataloader()))["pixel_values"]) == 4
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert losses[-1] < 0.8 * losses[0]

    config = trl.GRPOConfig(str(tmp_path), max_steps=1, per_device_train_batch_size=2, num_generations=2, **settings)
    config.max_completion_length = 2
    config.generation_kwargs = {"suppress_tokens": [trainer.model.config.image_token_id]}
    trainer = trl.GRPOTrainer(tiny_vlm("llava"), answer_reward, config, train_dataset=rows.select([1]))
    trainer.train()
    assert 0 <= trainer.state.log_history[-1]["rewards/answer_reward/mean"] <= 1


def test_the_reward_is_for_the_right_option_alone():
    said = ["<think>Not A.</think> Answer: B", [{"role": "assistant", "content": "green"}], "red", "A or B", "A road."]
    options = [["red", "green"]] * 4 + [[]]
    assert answer_reward(said, answer=[*"BBBB", "A road."], options=options, prompts=[]) == [1, 1, 0, 0, None]


def test_all_forms_hold_the_same_questions(made, tmp_path):
    out, questions = made
    fields = lambda own: [(q.id, q.text, q.options, q.answer, q.images, q.type, q.scenario) for q in own]  # noqa: E731
    assert fields(read_questions(out / "meta.json") + read_questions(out / "test.jsonl")) == fields(questions)
    loaded = datasets.load_dataset(str(out), cache_dir=tmp_path)
    assert [*loaded["train"]["question"], *loaded["test"]["question"]] == [q.text for q in questions]
    index, several = next((n, q) for n, q in enumerate(questions) if len(q.images) == 6)
    row = loaded["train"][index]
    np.testing.assert_array_equal(row["images"], [Image.open(path) for path in several.images])
    assert [turn["content"] for turn in row["messages"]] == [several.text, several.answer]
    listed = json.loads((out / "dataset_info.json").read_text())["dreamland_train"]
    shared = json.loads((out / listed["file_name"]).read_text())[index]
    assert tuple(out / name for name in shared["images"]) == several.images
    assert shared["messages"][0] == {"role": "user", "content": "<image>" * 6 + several.text}
    record = json.loads((out / "questions.json").read_text())["0"]
    assert {"question", "answer", "explanation", "type", "objects", "world", "obs", "options", "domain"} <= set(record)
    page = (out / "report.html").read_text()
    assert page.count("<figure>") > 80 and not re.search(r"<\d", page)


def test_workers_and_stopping_change_nothing(streets, tmp_path, monkeypatch):
    generate(tmp_path / "whole", *streets, "--workers", 2)
    write, written = painting.write_bytes, []

    def stopping(path, content):
        written.append(path)
        if len(written) == 9:
            raise KeyboardInterrupt
        write(path, content)

    monkeypatch.setattr(painting, "write_bytes", stopping)
    command = ["vqa", "generate", "--out", str(tmp_path / "parts"), *map(str, streets), "--workers", "1"]
    assert main([*command, "--device", "cpu"]) == 130
    with pytest.raises(FileNotFoundError, match="run that again"):
        read_questions(tmp_path / "parts")
    generate(tmp_path / "parts", *streets, "--workers", 1)
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole") and len(written) == len(set(written)) + 1
    assert main([*command, "--seed", "1"]) == 2


def test_any_renderer_draws_the_same_questions_with_the_same_marks(streets, tmp_path):
    plain = generate(tmp_path / "sim", *streets, "--workers", 1, "--renderer", "sim")
    mixed = generate(tmp_path / "mix", *streets, "--workers", 1, "--renderer", "sim", "realtime")
    assert [(q.text, q.answer) for q in plain] == [(q.text, q.answer) for q in mixed]
    assert 12 < sum(q.renderer == "realtime" for q in mixed) < 28
    for first, second in zip(plain, mixed, strict=True):
        a, b = (np.asarray(Image.open(q.image)) for q in (first, second))
        assert (a == b).all() == (second.renderer == "sim")
        ink = (a == (0, 255, 255)).all(axis=2)
        assert ink.any() and (a[ink] == b[ink]).all()


def test_a_city(tmp_path):
    options = "--env DreamlandCityNav-v0 -o pedestrians=30 --steps 40 --questions 60 --test 0 --workers 1"
    kinds = {q.type for q in generate(tmp_path, *options.split())}
    assert len(kinds) > 15 and not any(kind.startswith("embodied") for kind in kinds)  # a robot has no car's actions


def test_metadrives_roads(metadrive, tmp_path):
    options = "--env DreamlandDrive-v0 --steps 30 --questions 60 --test 0 --workers 1 --renderer sim"
    questions = generate(tmp_path, *options.split())
    assert len(questions) == 60 and len({q.type for q in questions}) > 10 and len({q.scenario for q in questions}) > 9


def test_recorded_drives(metadrive, real_data, tmp_path):
    questions = generate(tmp_path, "--scenarios", real_data / "scenarios/waymo", "--questions", 80, "--workers", 1)
    assert len(questions) == 80 and len({(q.split, q.scenario) for q in questions}) == 3
    assert max(number for q in questions for number in q.objects) < 1000  # no bystander was added


def test_photos_are_asked_about_by_their_labels(tmp_path):
    for part in ("images", "labels"):
        (tmp_path / "photos" / part).mkdir(parents=True)
    places, rng = {}, np.random.default_rng(0)
    for number in range(12):
        labels, lefts = np.full((288, 512), 3, np.uint8), rng.permutation([40, 160, 280, 400])
        for left, (group, wide) in zip(lefts, [(8, 70), (9, 20), (10, 30), (8, 60)], strict=True):
            labels[150:210, left : left + wide] = group
        labels[20:40, 100:400] = 8  # a row of cars, which is no one object
        image = rng.integers(255, size=(288, 512, 3), dtype=np.uint8)
        Image.fromarray(labels).save(tmp_path / f"photos/labels/{number:02d}.png")
        Image.fromarray(image).save(tmp_path / f"photos/images/{number:02d}.jpg")
        places[number] = dict(zip((1, 4, 3, 2), lefts, strict=True))  # ids go by size
    questions = generate(tmp_path / "set", "--photos", tmp_path / "photos", "--questions", 36)
    assert Counter(q.type for q in questions).keys() == {
        "grounding",
        "identify_type",
        "identify_leftmost",
        "identify_rightmost",
    }
    for q in questions:
        lefts = places[int(re.search(r"\d+", q.image.stem)[0])]
        assert (q.domain, q.split) == ("real", "test")
        if q.type == "identify_type":
            assert q.answer_text == {1: "vehicle", 2: "vehicle", 3: "cyclist", 4: "pedestrian"}[q.objects[0]]
        elif q.type != "grounding":
            assert lefts[q.objects[0]] == (40 if q.type == "identify_leftmost" else 400)


def test_files_from_a_city_are_asked_about_its_car(streets, tmp_path):
    options = "--env DreamlandCityDrive-v0 --types embodied_distance --questions 8 --renderer sim --workers 1"
    assert {question.type for question in generate(tmp_path, *streets, *options.split())} == {"embodied_distance"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("vqa generate --steps 5", "only --questions, --size and --seed apply"),
        ("vqa generate --env DreamlandDrive-v0", "only --questions, --size and --seed apply"),
        ("evaluate --device cpu --vlm some/model", "only with --city"),
    ],
)
def test_an_option_that_would_be_ignored_beside_photos_is_refused(tmp_path, capsys, command, message):
    assert main([*command.split(), "--photos", str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--types identify_colour", "identify_color"),
        ("--test 2", "share"),
        ("--size 64x36", "legible"),
        ("--renderer realtim", "realtime"),
    ],
)
def test_bad_settings_leave_nothing(streets, tmp_path, capsys, options, message):
    assert (
        main(
            ["vqa", "generate", "--out", str(tmp_path / "set"), *map(str, streets), "--workers", "1", *options.split()]
        )
        == 2
    )
    assert message in capsys.readouterr().err and not (tmp_path / "set").exists()
