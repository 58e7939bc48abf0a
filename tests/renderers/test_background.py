import numpy as np
import pytest
import shapely
from helpers import draw, shot, straight_road

from dreamland import SemanticClass as Kind
from dreamland.renderers.raster.flatten import flatten
from dreamland.renderers.scenery.places import PLACES
from dreamland.renderers.scenery.prompts import VOCABULARY, PromptWarning, choose_look, parse_prompt, report_unused
from dreamland.renderers.scenery.stage import Stage
from dreamland.world import geometry, meshes
from dreamland.world.street import built_in_street

WIDE = [Kind.BUILDING, Kind.VEGETATION, Kind.WALL, Kind.TERRAIN]


def plans(stage, kinds):
    """The standing triangles of some classes, seen from above."""
    corners, mesh, _ = flatten(shot(stage))
    chosen = np.isin(mesh[:, meshes.KIND], kinds) & (corners[..., 2].max(axis=1) > 0.2)
    return shapely.STRtree(shapely.convex_hull(shapely.multipoints(corners[chosen][..., :2])))


def contents(stage):
    return [stage.header.tobytes(), *(array.tobytes() for name, array in stage.buffers.items() if name != "textures")]


@pytest.mark.parametrize(("seed", "place"), list(enumerate(VOCABULARY["place"])))
def test_nothing_stands_over_the_road_or_in_the_line_of_sight(seed, place):
    scene = built_in_street(seed, 1).scene
    scene = type(scene)(scene.road, scene.route, scene.sidewalks, occupied=shapely.Point(scene.route[20]).buffer(25))
    stage = Stage(scene, place, seed)
    assert place in PLACES and len(stage.scenery) > 40
    assert not len(plans(stage, [*WIDE, Kind.POLE]).query(scene.road | scene.occupied, "intersects"))
    chords = shapely.linestrings(geometry.points_along(scene.route, np.arange(0.0, 370, 5)[:, None] + (0, 40)))
    assert not plans(stage, WIDE).query(chords, "intersects").size


def test_the_seed_and_the_place_decide_the_background():
    first, again, other = (Stage(straight_road(), "town", seed) for seed in (1, 1, 2))
    assert contents(first) == contents(again) != contents(other)
    shares = {
        place: np.bincount(draw(Stage(straight_road(), place)).semantic.ravel(), minlength=4)
        for place in ("forest", "downtown")
    }
    assert shares["forest"][Kind.VEGETATION] > 5000 > shares["downtown"][Kind.VEGETATION]
    assert shares["downtown"][Kind.BUILDING] > 5000 > shares["forest"][Kind.BUILDING]


def test_no_background_leaves_the_bare_simulator():
    assert set(np.unique(draw(Stage(straight_road(), background="none")).semantic)) == {
        Kind.SKY,
        Kind.TERRAIN,
        Kind.ROAD,
        Kind.LANE_MARKING,
    }


@pytest.mark.parametrize(
    ("prompt", "chosen", "unused"),
    [
        ("rainy night in Tokyo", {"weather": "rain", "time": "night", "place": "japanese"}, []),
        ("SNOW, New  York!", {"weather": "snow", "place": "manhattan"}, []),
        ("Tokyo city", {"place": "japanese"}, []),
        ("downtown Tokyo", {"place": "japanese"}, []),
        ("sunny fog on Mars", {"weather": "clear"}, ["fog", "mars"]),
        ("night with no rain", {"time": "night"}, ["no", "rain"]),
        ("雨の夜", {}, ["雨の夜"]),
    ],
)
def test_prompts(prompt, chosen, unused):
    assert parse_prompt(prompt) == (chosen, unused)


def test_unused_words_are_reported_with_the_choices():
    with pytest.warns(PromptWarning, match=r"no effect: purple\. .*overcast"):
        report_unused("purple night")


def test_random_draws_what_the_prompt_leaves_open():
    looks = [choose_look("random fog", np.random.default_rng(seed)) for seed in range(30)]
    assert {look.weather for look in looks} == {"fog"} and len({look.time for look in looks}) == 4
