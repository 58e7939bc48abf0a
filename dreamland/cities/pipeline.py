"""The four stages in turn: a layout is designed, meshed, painted and refined."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from dreamland.cities.city import Asset, City
from dreamland.cities.designing import rules
from dreamland.cities.designing.mllm import design_by_mllm
from dreamland.cities.designing.styles import Design, Style, read_design
from dreamland.cities.layout import Layout
from dreamland.cities.meshing import ground, streets
from dreamland.cities.meshing.buildings import building_mesh, solids
from dreamland.cities.painting.critics import Critic, MeasuringCritic
from dreamland.cities.painting.studio import Studio
from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.renderers.scenery.prompts import PromptWarning
from dreamland.vlm import Vlm
from dreamland.world import meshes
from dreamland.world.scenery import MAX_PICTURES


class Painter(Protocol):
    def paint(self, asset: Asset, description: str, seed: int) -> Asset:
        """The asset with a texture of its own."""


def refine(
    assets: dict[str, Asset],
    styles: dict[str, Style],
    critic: Critic,
    repaint: Callable[[str, str, int], Asset],
    rounds: int,
) -> list[dict[str, str]]:
    """Have the critic's failures painted again, up to `rounds` times, in place. Returns each look's faults by asset."""
    history, waiting = [], list(assets)
    for attempt in range(1, rounds + 2):
        studio, verdicts = Studio([assets[name] for name in waiting]), {}
        for number, name in enumerate(tqdm(waiting, "Checking", unit="asset", leave=False)):
            for side in critic.sides:
                verdict = critic.judge(assets[name], styles[name], studio.draw(number, studio.cameras(number, side)))
                if verdict is None:
                    break
            if verdict:
                verdicts[name] = verdict
        history.append({name: verdict.fault for name, verdict in verdicts.items()})
        if not verdicts or attempt > rounds:
            break
        assets |= {name: repaint(name, verdict.advice, attempt) for name, verdict in verdicts.items()}
        waiting = list(verdicts)
    return history


def _design(
    layout: Layout,
    prompt: str | None,
    reference: np.ndarray | None,
    seed: int,
    designer: Vlm | None,
    file: PathLike | None,
) -> Design:
    if file is not None:
        if prompt is not None or reference is not None or designer is not None:
            raise ValueError(
                "A design file already says how everything looks, so it takes no prompt, reference or designer."
            )
        stored = read_design(file)
        return rules.design_by_rules(layout, str(stored.get("prompt", "")), None, seed).edited(stored)
    design = rules.design_by_rules(layout, prompt or "", reference, seed)
    if designer is not None:
        return design_by_mllm(designer, layout, design, reference, seed)
    if unused := rules.unused_words(prompt or ""):
        message = f"The rule-based designer does not know: {', '.join(unused)}. It knows {rules.KNOWN}."
        warnings.warn(message, PromptWarning, stacklevel=3)
    return design


def _grounds(layout: Layout, crossings: Any, design: Design) -> tuple[list[Asset], list[Any]]:
    """An asset for each kind of ground, and the patches on which nothing may stand."""
    tiles = list(tqdm(ground.patchwork(layout, crossings), "Ground", unit="tile", leave=False))
    parts = {
        kind: [ground.ground_mesh(kind, t[kind], design.styles) for t in tiles if t[kind].area]
        for kind in ground.CLASSES
    }
    assets = [Asset(kind, kind, meshes.join(*own)) for kind, own in parts.items() if own]
    return assets, [tile[kind] for tile in tiles for kind in ("roads", "crossings", "water")]


def build_city(
    layout: Layout,
    prompt: str | None = None,
    *,
    seed: int = 0,
    reference: np.ndarray | None = None,
    designer: Vlm | None = None,
    design: PathLike | None = None,
    painter: Painter | None = None,
    critic: Critic | None = None,
    most: int = 100,
    rounds: int = 2,
) -> City:
    """Build a city. The same arguments give the same one.

    Args:
        prompt: the instruction.
        reference: an RGB picture of the wanted style.
        designer: a VLM, in place of the rules.
        design: a design.json, in place of all three.
        painter: such as `painting.diffusion.DiffusionPainter`, in place of procedural facades.
        critic: such as `painting.critics.MllmCritic`, in place of measurements.
        most: how many buildings, the largest first, a given painter paints and a given critic sees.
        rounds: how often a building may be painted again.
    """
    seed, rounds = checks.integer("seed", seed, 0), checks.integer("rounds", rounds, 0, 10)
    plan = _design(layout, prompt, reference, seed, designer, design)
    pieces = {building.source_id: own for building, own in zip(layout.buildings, solids(layout), strict=True) if own}
    largest = sorted(pieces, key=lambda name: -sum(piece.footprint.length * piece.height for piece in pieces[name]))
    chosen = set(largest[: checks.integer("most", most, 1, MAX_PICTURES)])

    def paint(name: str, advice: str = "", attempt: int = 0) -> Asset:
        style, rng = plan.styles[name], rules.asset_rng(seed, name, attempt + 1)
        asset = Asset(name, "building", building_mesh(pieces[name], style, rng))
        if painter is None or name not in chosen:
            return asset
        return painter.paint(asset, f"{advice} {style.description}".strip(), int(rng.integers(2**31)))

    assets = {name: paint(name) for name in tqdm(pieces, "Buildings", unit="building")}
    judged = {name: asset for name, asset in assets.items() if critic is None or name in chosen}
    history = refine(judged, plan.styles, critic or MeasuringCritic(), paint, rounds) if judged else [{}]
    crossings = streets.crossings(layout)
    grounds, blocked = _grounds(layout, crossings, plan)
    blocked += [piece.footprint for own in pieces.values() for piece in own]
    props = streets.props(layout, blocked, plan.street_trees, np.random.default_rng(seed))
    if lost := len(layout.buildings) - len(pieces):
        layout = replace(layout, skipped=layout.skipped | {"buildings: too small to draw": lost})
    markings, record = streets.markings(layout, crossings), {"seed": seed, "faults": history}
    return City(layout, (*(assets | judged).values(), *grounds), props, markings, crossings, plan.to_json(), record)
