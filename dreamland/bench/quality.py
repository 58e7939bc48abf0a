"""The traffic's measures against their targets."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from dreamland.bench.results import Result
from dreamland.bench.traffic_quality import Quality, measure_quality

_KM_FOR_A_COLLISION = 500


def quality_rows(city_name: str, quality: Quality) -> Iterator[Result]:
    """A few hundred vehicle-km are too few to judge collisions by, so the distance has a target too."""
    collisions = _KM_FOR_A_COLLISION * len(quality.collisions) / quality.vehicle_km
    stuck = 100 * len(quality.stuck) / len(quality.vehicles)
    flawless = 100 * quality.flawless / len(quality.scores)
    yield Result(f"{city_name}: traffic watched", quality.vehicle_km, "vehicle-km", target=_KM_FOR_A_COLLISION)
    yield Result(
        f"{city_name}: collisions between others", collisions, f"in {_KM_FOR_A_COLLISION} km", target=1, at_most=True
    )
    yield Result(f"{city_name}: vehicles stuck for two minutes", stuck, "%", target=1, at_most=True)
    yield Result(f"{city_name}: the expert arrives with no infraction", flawless, "%", target=95)
    yield Result(f"{city_name}: the expert's driving score", fmean(quality.scores), "of 100")


def traffic_quality(cities: Sequence[Path], episodes: int) -> Iterator[Result]:
    """The expert drives that many episodes in each city's folder, or with none in the made-up test city."""
    if not cities:
        yield from quality_rows("Made-up city", measure_quality(None, episodes))
    for folder in cities:
        yield from quality_rows(folder.resolve().name, measure_quality(folder, episodes))
