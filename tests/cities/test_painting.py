import itertools
from dataclasses import replace

import numpy as np
import pytest
import shapely
import tiny
from PIL import Image

from dreamland.cities import Building, Layout, build_city
from dreamland.cities.designing.styles import rgb
from dreamland.cities.painting.critics import MllmCritic
from dreamland.cities.painting.diffusion import DiffusionPainter, depth_sheet
from dreamland.cities.painting.projection import UNPAINTED, Texels, back_project, unwrapped
from dreamland.cities.painting.studio import Studio

COURT = Building(
    shapely.box(0, 0, 24, 18) - shapely.box(9, 7, 14, 11), 15.0, "way/1", tags={"building:colour": "#c8a060"}
)
PLAN = Layout((-10, -10, 40, 40), (COURT,))


def painted(asset, colours, side=256):
    """The asset with a texture that is a function of each texel's point and normal."""
    asset = unwrapped(asset, side)
    texels, picture = Texels.of(asset.mesh, side), asset.picture.copy()
    picture[texels.used] = colours(texels.points, texels.normals)
    return replace(asset, picture=texels.padded(picture)), texels


def test_a_known_texture_is_recovered_from_its_own_renders():
    asset, texels = painted(
        build_city(PLAN, "modern").assets[0], lambda points, _: 125 + 85 * np.sin(points[:, [2, 0, 1]] / 1.3)
    )
    studio = Studio([asset])
    cameras = studio.cameras(0, 384)
    views = studio.draw(0, cameras)
    picture, missing = back_project(texels, cameras, views.image, views.depth)
    error, hidden = np.abs(picture.astype(int) - asset.picture)[texels.used].max(axis=1), missing[texels.used]
    x, y, z = texels.points.T
    walls, inner = np.abs(texels.normals[:, 2]) < 0.1, (np.abs(x - 11.5) < 3) & (np.abs(y - 9) < 2.5)
    outer = walls & ~inner & (z > 2)  # the shader darkens the foot of a wall, and brightens a roof
    assert hidden[outer].mean() < 0.06 and np.median(error[outer & ~hidden]) <= 4
    assert np.quantile(error[walls & (z > 2) & ~hidden], 0.99) < 25
    assert hidden[walls & inner & (z < 9)].all() and (picture[missing] == UNPAINTED).all()  # deep in the courtyard
    sheet = depth_sheet(views.depth, views.semantic > 0)
    assert sheet.shape == (768, 768, 3) and sheet[sheet > 0].min() >= 127 and sheet.max() == 255 and sheet[0, 0, 0] == 0


class Faulty:
    """Paints the design's colour, with a planted defect the first `times`."""

    def __init__(self, defect, times=1):
        self.defect, self.times, self.asked = defect, times, []
        self.colour = 255 * np.array(rgb(build_city(PLAN).design["assets"]["way/1"]["colour"]))

    def paint(self, asset, description, seed):
        self.asked.append(description)

        def colours(points, normals):
            wrong = {
                "holes": ((points[:, 2] > 6) & (points[:, 2] < 8), UNPAINTED),
                "seams": (np.abs(normals[:, 0]) > 0.9, (20, 30, 60)),
                "colour": (points[:, 2] > -1, (60, 90, 200)),
            }[self.defect]
            return np.where(wrong[0][:, None] & (len(self.asked) <= self.times), wrong[1], self.colour)

        return painted(asset, colours)[0]


@pytest.mark.parametrize("defect", ["holes", "seams", "colour"])
def test_a_planted_defect_is_mended(defect):
    painter = Faulty(defect)
    city = build_city(PLAN, painter=painter)
    assert city.record["faults"] == [{"way/1": defect}, {}]
    assert np.abs(city.assets[0].picture - painter.colour).max() <= 1
    assert painter.asked[1].startswith("Its walls are") == (defect == "colour")


def test_rounds_are_bounded_and_what_is_left_is_recorded():
    painter = Faulty("holes", times=99)
    assert (
        build_city(PLAN, painter=painter, rounds=2).record["faults"] == [{"way/1": "holes"}] * 3
        and len(painter.asked) == 3
    )


def test_the_mllm_critic_sees_the_renders_and_its_advice_reaches_the_painter():
    class Eye:
        def ask(self, text, images):
            return (
                "No. Paint the pink band over."
                if (np.abs(images[0] - np.array(UNPAINTED)).max(axis=2) < 30).any()
                else "Yes."
            )

    painter = Faulty("holes")
    assert build_city(PLAN, painter=painter, critic=MllmCritic(Eye())).record["faults"][-1] == {}
    assert painter.asked[1].startswith("Paint the pink band over.")


def test_the_papers_three_passes_run_heed_their_inputs_and_resume(tiny_models, tmp_path):
    models = tiny_models("sd15")
    options = dict.fromkeys(("depth", "position", "inpaint", "tile"), models["controlnet"]) | {"steps": 3, "side": 32}
    options |= {"model": models["model"], "ip_adapter": tiny.save_ip_adapter(tmp_path / "ip", models["model"])}
    asset, plain = build_city(PLAN).assets[0], DiffusionPainter(**options, store=tmp_path / "kept")
    first = plain.paint(asset, "brick", 1).picture
    assert first.shape == (48, 48, 3) and not (first == UNPAINTED).all(axis=2).any()
    others = [plain.paint(asset, "glass", 1), plain.paint(asset, "brick", 2)]
    others += [
        DiffusionPainter(**options, reference=np.full((9, 9, 3), v, np.uint8)).paint(asset, "brick", 1)
        for v in (0, 255)
    ]
    assert len({picture.tobytes() for picture in [first, *(other.picture for other in others)]}) == 5
    np.testing.assert_array_equal(DiffusionPainter(**options).paint(asset, "brick", 1).picture, first)
    plain._texture = None
    np.testing.assert_array_equal(plain.paint(asset, "brick", 1).picture, first)


@pytest.fixture
def painter(tiny_models, tmp_path):
    models = tiny_models("sd15")
    controlnets = dict.fromkeys(("depth", "position", "inpaint", "tile"), models["controlnet"])
    return DiffusionPainter(models["model"], **controlnets, steps=3, side=32, store=tmp_path)


@pytest.mark.parametrize("refused_pass", ["_views", "_gaps", "_tiles"])
def test_a_picture_that_the_safety_checker_blanks_is_never_used(painter, tmp_path, refused_pass):
    asset = build_city(PLAN).assets[0]
    tiny.refuse_pictures(getattr(painter, refused_pass), itertools.repeat(True))
    with pytest.warns(UserWarning, match="way/1 keeps its procedural facades.*safety checker"):
        assert painter.paint(asset, "brick", 1) is asset
    assert not list(tmp_path.iterdir())
    tiny.refuse_pictures(getattr(painter, refused_pass), iter([True]))
    assert painter.paint(asset, "brick", 1).picture.std() > 3


def test_a_black_texture_in_the_store_is_painted_again(painter, tmp_path):
    asset = build_city(PLAN).assets[0]
    first = painter.paint(asset, "brick", 1).picture
    (path,) = tmp_path.iterdir()
    Image.new("RGB", (48, 48)).save(path)
    np.testing.assert_array_equal(painter.paint(asset, "brick", 1).picture, first)


def test_an_overflow_is_an_error_and_not_a_black_texture(painter):
    painter._tiles.vae.decoder.conv_out.bias.data.fill_(np.nan)
    with pytest.raises(ValueError, match="overflowed"):
        painter.paint(build_city(PLAN).assets[0], "brick", 1)
