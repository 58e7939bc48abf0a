import json
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch

from dreamland.cities import build_city, procedural_layout
from dreamland.cities.designing.rules import colour_name, design_by_rules
from dreamland.renderers.scenery.prompts import PromptWarning
from dreamland.vlm import load_vlm


@pytest.fixture(scope="module")
def town():
    return procedural_layout(0, 300)


def styles(layout, prompt="", reference=None):
    return [s for s in design_by_rules(layout, prompt, reference, 0).styles.values() if s.asset.startswith("building")]


def test_the_instruction_the_tags_and_the_reference_steer_the_rules(town):
    old, new = styles(town, "Old harbour town, RED brick, green roofs"), styles(town, "modern")
    assert np.mean([(s.material, colour_name(s.colour)) == ("brick", "red") for s in old]) > 0.75
    assert {colour_name(s.roof_colour) for s in old} == {"green"} and len({s.colour for s in old}) > 4
    assert np.mean([s.roof != "flat" for s in old]) > 0.5 and {(s.roof, s.material == "brick") for s in new} == {
        ("flat", False)
    }
    tags = {"building:material": "wood", "building:colour": "White", "roof:shape": "onion"}
    (tagged,) = styles(replace(town, buildings=(replace(town.buildings[0], tags=tags),)), "red brick")
    assert (tagged.material, colour_name(tagged.colour), tagged.roof) == ("wood", "white", "onion")
    picture = np.full((60, 60, 3), (110, 160, 230), np.uint8)  # sky above a pink wall
    picture[25:] = (225, 170, 165)
    assert np.mean([colour_name(s.colour) == "pink" for s in styles(town, "", picture)]) > 0.6


def test_unknown_words_are_reported(layout):
    with pytest.warns(PromptWarning, match="does not know: baroque"):
        build_city(layout, "baroque harbour")


def test_an_edited_design_changes_that_asset_alone(layout, city, tmp_path):
    path, design = tmp_path / "design.json", json.loads(json.dumps(city.design))
    design["assets"]["way/1"] |= {"material": "Glass", "colour": "Navy", "roof": "mansard"}
    path.write_text(json.dumps(design), encoding="utf-8-sig")
    again = build_city(layout, design=path)
    assert [a.id for a, b in zip(city.assets, again.assets, strict=True) if not np.array_equal(a.mesh, b.mesh)] == [
        "way/1"
    ]
    assert again.design["assets"]["way/1"]["colour"] == "#000080"
    for assets, message in [
        ({"way/1": {"material": "brik"}}, "way/1.*Did you mean 'brick'"),
        ({"way/1": {"color": "red"}}, "Did you mean 'colour'"),
        ({"way/1": {"colour": "#12"}}, "rrggbb"),
        ({"way/1": {"shops": "no"}}, "true or false"),
        ({"way/77": {}}, "another map"),
    ]:
        path.write_text(json.dumps(design | {"assets": assets}))
        with pytest.raises(ValueError, match=message):
            build_city(layout, design=path)


def test_an_endpoints_replies_are_used_only_if_they_are_valid(layout, city, serve, monkeypatch):
    def answer(path, headers, body):
        question = json.loads(body)["messages"][0]["content"][-1]["text"]
        reply = "Blue\x1b timber\nboards." if "house" in question else "Cobbled." if "roads" in question else "No idea"
        return {"choices": [{"message": {"content": reply}}]}

    url, seen = serve(answer)
    monkeypatch.setenv("DREAMLAND_VLM_KEY", "ours")
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    with pytest.warns(UserWarning, match="no known material for: apartment block"):
        built = build_city(layout, "old town", designer=load_vlm("some-model", f"{url}/v1/"))
    house, assets = built.design["assets"]["way/1"], built.design["assets"]
    assert (house["material"], house["description"]) == ("wood", "Blue timber boards.") and colour_name(
        house["colour"]
    ) == "blue"
    assert assets["roads"]["material"] == "cobbles" and assets["way/2"] == city.design["assets"]["way/2"]
    assert seen[0][0] == "/v1/chat/completions" and seen[0][1]["Authorization"] == "Bearer ours"
    with pytest.raises(ValueError, match="not a chat completion"):
        load_vlm("some-model", serve(lambda *_: {"error": 1})[0]).ask("Hello", [np.zeros((2, 2, 3), np.uint8)])


@pytest.mark.filterwarnings("ignore:The designer's replies")
def test_smolvlm_designs_sees_and_takes_a_lora(real_data, layout, tmp_path):
    vlm, red = load_vlm(), np.full((64, 64, 3), (220, 20, 20), np.uint8)
    house = replace(layout, buildings=tuple(b for b in layout.buildings if b.source_id == "way/1"))
    style = build_city(house, "red brick houses", designer=vlm).design["assets"]["way/1"]
    assert "storey" not in style["description"]  # it is the model's, and not the rules'
    before = vlm.ask("What colour is this? One word.", [red])
    assert "red" in before.lower()
    torch.manual_seed(0)
    lora = peft.LoraConfig(r=2, lora_alpha=16, target_modules=r".*text_model.*v_proj", init_lora_weights=False)
    peft.get_peft_model(vlm.model, lora).save_pretrained(tmp_path)
    assert load_vlm(adapter=tmp_path).ask("What colour is this? One word.", [red]) != before
