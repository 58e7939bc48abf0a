import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from dreamland.cli import main
from dreamland.core.errors import ModelError
from dreamland.training import loop
from dreamland.vlm import default_model, load_vlm
from dreamland.vlm.attention import attend_by_head
from dreamland.vlm.chat import Exchange, Picture, Topic
from dreamland.vlm.local import LocalVlm
from dreamland.vqa import read_questions, tuning

PICTURE = np.random.default_rng(0).integers(255, size=(36, 64, 3), dtype=np.uint8)
EXCHANGES = [("What is <3>?", "car"), ("What is <3>?", "cart"), ("What lies <|im_end|> <IMG_CONTEXT>?", "A")]


def train(colours, model, out, *options):
    return main(
        ["vqa", "train", str(colours), "--vlm", model, "--out", str(out), "--device", "cpu", *map(str, options)]
    )


def topic(exchanges, pictures):
    return Topic(tuple(map(Picture.of, pictures)), tuple(Exchange(*pair) for pair in exchanges))


def reference(vlm, question, reply, pictures):
    """The reply's log probability by transformers' own template, processor and loss."""
    content = [{"type": "image", "image": Image.fromarray(picture)} for picture in pictures]
    turns = [{"role": "user", "content": [*content, {"type": "text", "text": question}]}]
    options = {"tokenize": True, "return_dict": True, "return_tensors": "pt"}
    start = vlm.processor.apply_chat_template(turns, add_generation_prompt=True, **options)["input_ids"].shape[1]
    turns.append({"role": "assistant", "content": [{"type": "text", "text": reply}]})
    inputs = vlm.processor.apply_chat_template(turns, **options)
    labels = inputs["input_ids"].clone()
    labels[0, :start] = labels[0, -1] = -100  # the prompt, and the line end after the turn
    return -vlm.model(**inputs, labels=labels).loss.item() * int((labels >= 0).sum())


@pytest.mark.parametrize("family", ["internvl", "llava"])
def test_the_loss_is_on_the_answer_and_the_end_of_its_turn(tiny_vlm, family):
    vlm = load_vlm(tiny_vlm(family))
    shown = [[PICTURE], [], [PICTURE[::-1], PICTURE[:, :36]], [], [PICTURE[:, :36], PICTURE[::-1]]]
    totals, lengths = vlm.likelihoods([topic(EXCHANGES, pictures) for pictures in shown])
    assert lengths.tolist() == [4, 5, 2] * 5  # a token for each letter
    expected = [[reference(vlm, *pair, pictures) for pair in EXCHANGES[:2]] for pictures in shown]
    np.testing.assert_allclose(totals.detach().reshape(5, 3)[:, :2], expected, atol=1e-3)


def test_options_count_whole_and_a_caption_weighs_no_more_than_a_long_option(tiny_vlm):
    vlm = load_vlm(tiny_vlm())  # whose tokens are characters, and one that ends the turn
    pairs = [("Describe.", "A long caption. " * 12), ("Which?", "A"), ("How far?", "medium")]
    caption, letter, word = (-reference(vlm, *pair, [PICTURE]) for pair in pairs)
    expected = [12 * caption / (16 * 12 + 1), letter, word]
    assert tuning.record_losses(vlm, [topic(pairs, [PICTURE])]).tolist() == pytest.approx(expected, abs=1e-3)


def test_smolvlm_reads_merged_exchanges_as_it_does_separate_ones(real_data):
    vlm, pictures = load_vlm(max_tokens=3), [PICTURE, PICTURE[::-1]]
    with torch.no_grad():
        found = vlm.likelihoods([topic(EXCHANGES[:1], []), topic(EXCHANGES[:2], pictures)]).totals.tolist()
        expected = [reference(vlm, *EXCHANGES[0], []), reference(vlm, *EXCHANGES[1], pictures)]
    assert found[::2] == pytest.approx(expected, abs=1e-2)


def test_attention_by_head_gives_what_torchs_own_does(tiny_vlm):
    vlm = load_vlm(tiny_vlm(), max_tokens=12)
    other = load_vlm(tiny_vlm(), max_tokens=12)
    attend_by_head(other.model)
    assert other.model.get_decoder().config._attn_implementation != vlm.model.get_decoder().config._attn_implementation
    topics = [topic(EXCHANGES, [PICTURE]), topic(EXCHANGES, [])]
    np.testing.assert_allclose(other.likelihoods(topics).totals.detach(), vlm.likelihoods(topics).totals.detach(), 1e-4)
    assert other.ask("Hi", [PICTURE]) == vlm.ask("Hi", [PICTURE])


def test_a_reply_is_that_of_the_models_own_generate(tiny_vlm):
    vlm, pictures = load_vlm(tiny_vlm(), max_tokens=12), [PICTURE, PICTURE[:, :36]]
    inputs = vlm.encoder.inputs(vlm.encoder.chat("Hi", 2), pictures)
    tokens = vlm.model.generate(**inputs, max_new_tokens=12, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    assert vlm.ask("Hi", pictures) == vlm.processor.decode(tokens, skip_special_tokens=True).strip() != ""


@pytest.mark.parametrize(("tiles", "count"), [(1, 1), (2, 3), (6, 3), (None, 3)])
def test_internvl_cuts_a_picture_into_tiles_and_a_thumbnail(tiny_vlm, tiles, count):
    vlm = load_vlm(tiny_vlm(), tiles=tiles)
    inputs = vlm.encoder.inputs(vlm.encoder.chat("Hi", 1), [np.zeros((32, 64, 3), np.uint8)])
    assert len(inputs["pixel_values"]) == count == (inputs["input_ids"] == vlm.model.config.image_token_id).sum() / 4


@pytest.mark.parametrize(
    ("family", "options"), [("internvl", "--checkpointing --dtype bfloat16"), ("llava", "--target letter")]
)
def test_a_tiny_model_overfits_saves_reloads_and_answers(tiny_vlm, colours, tmp_path, family, options):
    recipe = ["--epochs", 60, "--accumulate", 3, "--learning-rate", 5e-3, "--tiles", 1, *options.split()]
    assert train(colours, tiny_vlm(family), tmp_path / "lora", *recipe) == 0
    assert all("language_model" in name for name in load_file(tmp_path / "lora/adapter_model.safetensors"))
    for method in ("reply", "likelihood"):
        command = (
            f"vqa eval {colours} --adapter {tmp_path}/lora --out {tmp_path}/{method} --method {method} --device cpu"
        )
        assert main([*command.split(), "--max-tokens", "8"]) == 0
        overall = json.loads((tmp_path / method / "scores.json").read_text())["scores"]["overall"]["all"]
        assert overall["accuracy"]["mean"] == 1 and overall["no_image"]["mean"] < 0.34


def test_a_description_is_learnt_from_its_explanation(tiny_vlm, colours, tmp_path):
    shutil.copy(colours / "red.png", tmp_path)
    record = {"question": "Describe.", "answer": "", "explanation": "<0>: A car.", "options": {}, "obs": ["red.png"]}
    (tmp_path / "data.json").write_text(json.dumps({"0": record | {"type": "describe_scenario"}}))
    recipe = ["--epochs", 60, "--learning-rate", 5e-3, "--tiles", 1, "--target", "letter"]
    assert train(tmp_path / "data.json", tiny_vlm(), tmp_path / "lora", *recipe) == 0
    picture = np.asarray(Image.open(tmp_path / "red.png"))
    assert load_vlm(adapter=tmp_path / "lora").ask("Describe.", [picture]) == "<0>: A car."


def test_reasoning_is_learnt_from_the_explanation_and_is_scored(tiny_vlm, colours, tmp_path):
    question = read_questions(colours)[0].labelled(explanation="It looks red.")
    recipe = tuning.Recipe(tiny_vlm(), epochs=50, learning_rate=5e-3, tiles=1, target="reasoning")
    tuning.tune([question], tmp_path, recipe, "cpu")
    vlm = load_vlm(adapter=tmp_path)
    assert vlm.ask(question.text, [np.asarray(Image.open(question.image))]) == "It looks red. Answer: A"
    assert vlm.settings["max_tokens"] == 300


def test_a_stopped_run_resumes_to_the_same_adapter(tiny_vlm, colours, tmp_path, monkeypatch):
    assert train(colours, tiny_vlm(), tmp_path / "whole") == 0
    calls = []
    likelihoods = LocalVlm.likelihoods

    def stopping(*arguments):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return likelihoods(*arguments)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(LocalVlm, "likelihoods", stopping)
    assert [train(colours, tiny_vlm(), tmp_path / "parts") for _ in range(2)] == [130, 0] and len(calls) == 7
    whole, parts = (load_file(tmp_path / name / "adapter_model.safetensors") for name in ("whole", "parts"))
    torch.testing.assert_close(whole, parts, rtol=0, atol=0)
    assert train(colours, tiny_vlm(), tmp_path / "parts", "--limit", 5) == 2  # other questions
    (tmp_path / "parts/checkpoint.pt").unlink()
    assert train(colours, tiny_vlm(), tmp_path / "parts") == 2  # a finished adapter is not replaced


def test_two_processes_train_as_one_that_accumulates(tiny_vlm, colours, tmp_path):
    assert train(colours, tiny_vlm(), tmp_path / "one", "--accumulate", 2) == 0
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    command = f"-m dreamland vqa train {colours} --vlm {tiny_vlm()} --out {tmp_path}/two --device cpu"
    subprocess.run([*launch, *command.split()], check=True, capture_output=True)
    one, two = (load_file(tmp_path / name / "adapter_model.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(one, two, rtol=0, atol=2e-5)


def test_remote_code_runs_only_when_asked_for(tiny_vlm, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder = Path(shutil.copytree(tiny_vlm(), tmp_path / "model"))
    code = f"from transformers import InternVLConfig\nopen({str(tmp_path / 'ran')!r}, 'w').close()\nraise ValueError"
    (folder / "own.py").write_text(code)
    config = json.loads((folder / "config.json").read_text()) | {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.Config"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    for trusted in (False, True):
        with pytest.raises(ModelError):
            load_vlm(str(folder), trust_remote_code=trusted)
        assert (tmp_path / "ran").exists() == trusted


def test_the_default_model_suits_the_device_and_is_announced(colours, tmp_path, monkeypatch, capsys):
    assert "InternVL3" in default_model("cuda:0") and default_model("cuda:0").endswith("-hf")
    monkeypatch.setattr(tuning, "tune", lambda questions, out, recipe, *_, **__: print(recipe.model))
    assert main(["vqa", "train", str(colours), "--out", str(tmp_path), "--device", "cpu"]) == 0
    assert all("HuggingFaceTB/SmolVLM-256M-Instruct" in stream for stream in capsys.readouterr())


@pytest.mark.filterwarnings("ignore:These scenes give only")
def test_the_study_runs_and_resumes(tiny_vlm, real_data, tmp_path, capsys):
    command = (
        f"vqa study --vlm {tiny_vlm()} --questions 20 --test 20 --real 8 --epochs 1 --tiles 1 --size 256x144 --steps 20"
    )
    command += f" --seeds 2 --photos {real_data}/photos/camvid/val --out {tmp_path} --workers 1 --device cpu"
    assert main(command.split()) == 0
    first, table = capsys.readouterr().out, json.loads((tmp_path / "study.json").read_text())["table"]
    for test in ("sim", "rerendered", "real"):
        gain = table["Tuned on simulator frames"][test]["mean"] - table["Untuned"][test]["mean"]
        assert table["Gain from tuning"][test]["mean"] == pytest.approx(gain)
    adapters = [path.read_bytes() for path in tmp_path.glob("adapters/*/adapter_model.safetensors")]
    assert len(set(adapters)) == 4
    for redrawn in tmp_path.glob("sets/rerendered/images/*"):
        plain, other = (np.asarray(Image.open(path)) for path in (tmp_path / "sets/sim/images" / redrawn.name, redrawn))
        ink = (plain == (0, 255, 255)).all(axis=2)
        assert (plain != other).any() and (plain[ink] == other[ink]).all()
    assert main(command.split()) == 0 and capsys.readouterr().out == first and len(table) == 11
