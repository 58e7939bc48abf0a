import json

import numpy as np
import pytest
from PIL import Image

from dreamland.vqa.records import with_options

COLOURS = {"red": (220, 20, 20), "blue": (20, 20, 220), "green": (20, 200, 20)}


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """Two questions about each of three plain pictures. Only the picture tells their answers apart."""
    folder, records = tmp_path_factory.mktemp("colours"), {}
    for letter, (name, value) in zip("ABC", COLOURS.items(), strict=True):
        Image.fromarray(np.full((36, 64, 3), value, np.uint8)).save(folder / f"{name}.png")
        for kind, text in (("identify_color", "Colour?"), ("grounding", "Hue?")):
            text, options = with_options(text, list(COLOURS))
            record = {"question": text, "options": options, "answer": letter, "obs": [f"{name}.png"], "type": kind}
            records[f"{name} {kind}"] = record | {"domain": "sim"}
    (folder / "questions.json").write_text(json.dumps(records))
    return folder
