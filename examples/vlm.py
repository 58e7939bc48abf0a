"""Generate questions, tune a VLM on them, and score it before and after. Usage: python vlm.py [QUESTIONS [MODEL]]"""

import sys
from pathlib import Path

from dreamland.renderers.devices import resolve_device
from dreamland.vlm import default_model, load_vlm
from dreamland.vqa import read_questions
from dreamland.vqa.generate import Settings, generate
from dreamland.vqa.scoring import evaluate
from dreamland.vqa.sources import Source
from dreamland.vqa.tuning import Recipe, tune

out = Path("runs/vlm")
device = resolve_device("auto")
count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
model = sys.argv[2] if len(sys.argv) > 2 else default_model(device)

generate(out / "set", Settings(count), Source(), renderers=["sim", "realtime"])
tune(read_questions(out / "set", "train"), out / "lora", Recipe(model))

test = read_questions(out / "set", "test")
for name, adapter in (("untuned", None), ("tuned", out / "lora")):
    scores = evaluate(load_vlm(model, adapter=adapter, device=device), test, out / name, "likelihood")["overall"]["all"]
    print(f"{name}: {scores['accuracy']['mean']:.0%}, and {scores['no_image']['mean']:.0%} with no image")
