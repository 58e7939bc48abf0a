import json
from pathlib import Path

from dreamland.bench import soak
from dreamland.cli import main
from dreamland.envs.single import SingleEnv


def test_making_and_closing_leaves_nothing(metadrive):
    assert max(soak.cycles(["DreamlandDrive-v0", "DreamlandCityNav-v0"], 5, "cpu").values()) <= 0


def test_a_soak_finds_a_leak(tmp_path, monkeypatch):
    hoard, reset = [], SingleEnv.reset

    def leaking(self, **keywords):
        hoard.append((Path(__file__).open(), b"x" * int(soak._megabytes() * 3e4)))  # noqa: SIM115
        return reset(self, **keywords)

    monkeypatch.setattr(SingleEnv, "reset", leaking)
    monkeypatch.setattr(soak, "ENVS", {"DreamlandCityNav-v0": soak.Workload({}, 1, 1)})
    assert main(f"soak --steps 30 --resets 8 --cycles 3 --device cpu --json {tmp_path}/soak.json".split()) == 1
    report = json.loads((tmp_path / "soak.json").read_text())
    assert report["left"]["files"] == 2 and report["runs"][0]["growth"] > 0.05 and report["runs"][0]["resets"] == 8
    for file, _ in hoard:
        file.close()
