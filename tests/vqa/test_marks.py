from itertools import combinations

import numpy as np
import shapely
from helpers import RENDERER, shot, straight_road
from hypothesis import given
from hypothesis import strategies as st

from dreamland import Actor
from dreamland import SemanticClass as Kind
from dreamland.renderers.scenery.stage import Stage
from dreamland.vqa import marks
from dreamland.vqa.bystanders import with_bystanders
from dreamland.vqa.marks import Bounds
from dreamland.vqa.sight import sightings
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, xy

SIZE = (288, 512)
BOXES = st.tuples(st.integers(0, 400), st.integers(10, 200), st.integers(4, 110), st.integers(4, 85))


def car(number, x, y, kind=Kind.CAR, size=(4.5, 1.8, 1.4)):
    return Actor(number, kind, (x, y, size[2] / 2), 0.0, size)


@given(st.lists(BOXES, max_size=9))
def test_plates_are_in_the_frame_on_their_own_box_and_clear_of_all_else(sizes):
    boxes = [Bounds(x, y, x + wide, y + high) for x, y, wide, high in sizes]
    plates = {number: shapely.box(*plate) for number, plate in marks.choose_plates(boxes, SIZE).items()}
    assert len(plates) <= marks.MAX_MARKS and bool(plates) == bool(boxes)
    assert not any(first.intersects(second) for first, second in combinations(plates.values(), 2))
    for number, plate in plates.items():
        assert shapely.box(0, 0, 512, 288).covers(plate) and plate.bounds[3] - plate.bounds[1] >= 18
        assert [other for other in plates if plate.intersects(shapely.box(*boxes[other]))] == [number]


def test_a_number_is_bright_on_black_and_grounding_boxes_one_thing():
    own = [
        marks.Mark(48, Bounds(100, 100, 160, 150), Bounds(118, 81, 143, 100)),
        marks.Mark(7, Bounds(300, 100, 360, 150), Bounds(0, 0, 25, 19)),
    ]
    grey = np.full((*SIZE, 3), 90, np.uint8)
    plain, grounding = marks.draw_marks(grey, own), marks.draw_marks(grey, own, 48)
    plate = plain[81:100, 118:143].max(axis=2)
    assert 0.15 < (plate > 200).mean() < 0.5 and not plate[:, [0, -1]].any()
    assert (plain[100:150, 100:160] == 90).all() and (plain[120, 299] != 90).any()
    assert (grounding[120, 99] == 255).all() and (grounding[90:160, 290:370] == 90).all()


def test_only_what_can_be_seen_is_marked():
    stage = Stage(straight_road(), "clear day", 0, "none")
    bus = car(2, 16, 0, Kind.BUS, (11, 2.5, 3.1))
    hidden, peeping, cut, distant, behind = (
        car(3, 30, 0),
        car(4, 30, 3.2),
        car(5, 8, -5.6),
        car(6, 80, -14),
        car(7, -9, 0),
    )
    taken = shot(stage, [bus, hidden, peeping, cut, distant, behind, car(8, 14, 5)], size=SIZE)
    ids, seen = RENDERER.draw([taken]).instance[0], sightings(RENDERER, taken)
    assert {4, 5, 6} <= set(np.unique(ids)) and [sighting.id for sighting in seen] == [2, 8]
    rows, columns = np.nonzero(ids == 8)
    assert seen[1].bounds == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)


def test_a_named_colour_is_the_pictures_and_none_is_named_at_night():
    day, night = (Stage(straight_road(), prompt, 0, "none") for prompt in ("overcast day", "night"))
    looks = {
        "white": lambda r, g, b: min(r, g, b) > 140,
        "black": lambda r, g, b: max(r, g, b) < 70,
        "red": lambda r, g, b: r > 2.3 * max(g, b),
        "blue": lambda r, g, b: b > 1.4 * max(r, g),
        "green": lambda r, g, b: g > 1.4 * max(r, b),
        "yellow": lambda r, g, b: g > 0.7 * r and g > 2 * b,
        "orange": lambda r, g, b: 0.4 * r < g < 0.7 * r and g > b,
    }
    named = set()
    for number in range(2, 70):
        taken = shot(day, [Actor(number, Kind.CAR, (9, 0, 0.7), np.pi / 2, (4.5, 1.8, 1.4))], size=SIZE)
        (seen,), layers = sightings(RENDERER, taken), RENDERER.draw([taken])[0]
        if seen.colour:
            named.add(seen.colour)
            assert looks[seen.colour](*np.median(layers.image[layers.instance == number], axis=0)), seen.colour
            assert sightings(RENDERER, taken._replace(stage=night))[0].colour is None
    assert named == set(looks)


def test_bystanders_stand_clear_of_everyone_and_vehicles_on_the_road():
    scene = straight_road()
    for seed in range(8):
        taken = shot(Stage(scene, "", seed), [car(2, 12, 0)], size=SIZE)
        rows = with_bystanders(RENDERER, taken, scene.route, 5, np.random.default_rng(seed)).actors
        boxes = geometry.rectangles(xy(rows), rows["heading"], footprint_sizes(rows))
        assert len(set(rows["id"])) == len(rows) >= 5
        assert min(first.distance(second) for first, second in combinations(boxes, 2)) >= 0.5
        assert shapely.covers(scene.road.buffer(0.5), boxes[np.isin(rows["kind"], (Kind.CAR, Kind.BUS))]).all()
