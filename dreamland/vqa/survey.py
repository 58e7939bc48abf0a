"""The first step of generation: drive a scenario, and make exhibits of a few of its busy moments."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xxhash

from dreamland.datasets.drives import reset_seed
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.stage import Stage
from dreamland.vqa import marking, rules
from dreamland.vqa.bystanders import with_bystanders
from dreamland.vqa.exhibits import AHEAD, CAMERAS, CLIP_FRAMES, FRAME_SECONDS, Exhibit, Facts, Showing, View
from dreamland.vqa.question_types.street import COUNTING_RANGE
from dreamland.vqa.sight import Sight
from dreamland.vqa.sources import Split, TrafficRoutes, city_scene, without_city
from dreamland.vqa.themes import VEHICLES, Scout
from dreamland.vqa.traffic import Traffic, Trip
from dreamland.world.actors import xy
from dreamland.world.camera import RIGS, Rig
from dreamland.world.episode import Episode
from dreamland.world.scene import Scene
from dreamland.world.semantics import SemanticClass

_TRIES = 3  # frames that are looked at for each that is kept
_ENOUGH_MARKS = 4  # as the ranking types need
_NEARBY = 200.0  # m; farther actors are a pixel or two
_BUSY_ENOUGH = 6  # actors in view; more only hide one another
_FRAMES_APART = 4  # at least, between moments, if the drive is long enough
_RIDERS = (SemanticClass.BICYCLE, SemanticClass.MOTORCYCLE)


@dataclass(frozen=True)
class Brief:
    """What is wanted of each scenario.

    Attributes:
        size: The pictures' height and width.
        moments: How many are kept of a scenario that is long and busy enough.
        bystanders: The most that are added to a frame.
        showings: The share of the moments that gets each kind of exhibit.
    """

    size: tuple[int, int]
    moments: int
    bystanders: int
    showings: Mapping[Showing, float]


class Survey(NamedTuple):
    """A scenario's exhibits, and an episode of only the frames that they show."""

    episode: Episode
    exhibits: list[Exhibit]


class _Moment(NamedTuple):
    sight: Sight  # of the view ahead
    marked: Exhibit
    subjects: set[int]  # the ids of the actors that it was chosen for
    needs_clip: bool

    @property
    def merit(self) -> tuple[bool, int]:
        """Whether a subject is marked, if any can be; and then the number of marks."""
        markable = {actor_id for actor_id in self.subjects if self.sight.is_an_object(actor_id)}
        is_marked = any(sighting.id in markable for sighting in self.marked.sightings)
        return is_marked or not markable, len(self.marked.numbers)


def _counts(sight: Sight) -> dict[str, int]:
    counts = {"vehicles": sight.count(VEHICLES, COUNTING_RANGE)}
    if sight.count(_RIDERS, COUNTING_RANGE) == 0:  # one could be taken for someone on foot
        counts["people"] = sight.count([SemanticClass.PEDESTRIAN], COUNTING_RANGE)
    return {noun: count for noun, count in counts.items() if count is not None}


def _only_shown_frames(episode: Episode, exhibits: list[Exhibit]) -> Survey:
    shown = sorted({view.frame for exhibit in exhibits for view in exhibit.views}) or [0]
    renumbered = [
        replace(exhibit, views=[view._replace(frame=shown.index(view.frame)) for view in exhibit.views])
        for exhibit in exhibits
    ]
    return Survey(replace(episode, frames=[episode.frames[frame] for frame in shown]), renumbered)


class Surveyor:
    """A pool's `Worker`, from the index of one of a split's scenarios to its `Survey`."""

    def __init__(self, split: Split, brief: Brief) -> None:
        self._split = split
        self._brief = brief
        self._rigs = {name: Rig(mount, brief.size) for name, mount in CAMERAS.items()}
        self._renderer = CpuRenderer(1)
        self._traffic = Traffic(split.traffic_options) if split.traffic_options else None
        self._road_points = rules.road_points(self._traffic.network) if self._traffic else np.empty(0)

    def __call__(self, index: int) -> Survey:
        trip = self._trip(index)
        episode = trip.episode
        name = self._split.drives.names[index]
        rng = np.random.default_rng([episode.seed, xxhash.xxh32_intdigest(name.encode())])
        stage = Stage.of(episode)
        exhibits: list[Exhibit] = []
        for moment in self._moments(stage, trip, rng):
            episode.frames[moment.marked.frame] = moment.sight.shot.actors  # with its bystanders
            exhibits += self._exhibits(trip, moment, rng)
        for frame in {view.frame for exhibit in exhibits for view in exhibit.views}:
            episode.frames[frame] = _nearby(episode.frames[frame])
        return _only_shown_frames(without_city(episode) if self._traffic else episode, exhibits)

    def city(self) -> Scene:
        """That of a city's traffic, which its surveys leave out."""
        assert self._split.traffic_options
        return city_scene(self._split.traffic_options)

    def _trip(self, index: int) -> Trip:
        drives = self._split.drives
        if isinstance(drives, TrafficRoutes):
            assert self._traffic
            return self._traffic.drive(int(drives.names[index]), reset_seed(drives.seed, index), drives.steps)
        episode = drives[index]
        stride = max(round(FRAME_SECONDS / episode.dt), 1)
        return Trip(replace(episode, frames=episode.frames[::stride], dt=stride * episode.dt), states=[])

    def _shot(self, stage: Stage, actors: np.ndarray, camera: str = AHEAD) -> Shot:
        (placed,) = self._rigs[camera].place(actors[0])
        return Shot(stage, _nearby(actors), placed, rider=0)

    def _moments(self, stage: Stage, trip: Trip, rng: np.random.Generator) -> Iterator[_Moment]:
        """For each, the best of the busiest few frames that have some theme, unless nothing in it can be marked."""
        frames = trip.episode.frames
        meeting_us = [rules.meeting_us(self._traffic.network, state) for state in trip.states] if self._traffic else []
        scout = Scout(frames, meeting_us)
        frames_apart = min(_FRAMES_APART, max(len(frames) // (2 * self._brief.moments), 1))
        is_free = np.ones(len(frames), bool)
        for _ in range(self._brief.moments):
            theme = scout.choose_theme(is_free, rng)
            appeal = np.minimum(scout.busyness, _BUSY_ENOUGH) + rng.uniform(0, _BUSY_ENOUGH / 2, len(frames))
            ranked = np.lexsort((appeal, theme.subjects.any(axis=1)))[::-1]
            tried = []
            for frame in ranked[is_free[ranked]][:_TRIES].tolist():
                shot = self._shot(stage, frames[frame])
                if self._brief.bystanders:
                    shot = with_bystanders(self._renderer, shot, self._brief.bystanders, rng)
                sight = Sight(self._renderer, shot)
                subjects = scout.subject_ids(theme, frame)
                tried.append(_Moment(sight, marking.mark_view(sight, frame, rng, subjects), subjects, theme.needs_clip))
                if tried[-1].merit >= (True, _ENOUGH_MARKS):
                    break
            if not tried:
                return
            best = max(tried, key=lambda moment: moment.merit)
            is_free &= np.abs(np.arange(len(frames)) - best.marked.frame) >= frames_apart
            if best.marked.numbers:
                yield best

    def _exhibits(self, trip: Trip, moment: _Moment, rng: np.random.Generator) -> Iterator[Exhibit]:
        sight = moment.sight
        marked = moment.marked
        frame = marked.frame
        wanted = [showing for showing, share in self._brief.showings.items() if rng.random() < share]
        if moment.needs_clip and Showing.CLIP in self._brief.showings:
            wanted.append(Showing.CLIP)
        facts = self._street_facts(trip, moment)
        if Showing.MARKED in wanted:
            yield replace(marked, facts=Facts(encounters=facts.encounters))
        if Showing.PLAIN in wanted:
            yield Exhibit(Showing.PLAIN, [View(frame, AHEAD, [])], facts=replace(facts, encounters=()))
        # Bystanders stand in one frame only.
        has_past = frame >= CLIP_FRAMES - 1 and not self._brief.bystanders
        if Showing.CLIP in wanted and has_past and math.isclose(trip.episode.dt, FRAME_SECONDS, rel_tol=0.1):
            yield self._clip(trip, moment, facts.signal, rng)
        if Showing.SURROUND in wanted:
            shots = {camera: self._shot(sight.shot.stage, sight.shot.actors, camera) for camera in RIGS["surround"]}
            sights = {camera: Sight(self._renderer, shot) for camera, shot in shots.items()}
            yield marking.mark_surround(sights, frame, rng)

    def _street_facts(self, trip: Trip, moment: _Moment) -> Facts:
        counts = _counts(moment.sight)
        if self._traffic is None:
            return Facts(counts=counts)
        network = self._traffic.network
        state = trip.states[moment.marked.frame]
        signal = rules.governing_signal(network, state, moment.sight)
        section = rules.cross_section(self._road_points, moment.sight) or rules.CrossSection(0, 0)
        return Facts(
            signal=signal,
            lanes=section.lanes,
            lanes_to_our_right=section.lanes_to_our_right,
            counts=counts,
            encounters=list(rules.encounters(network, state, moment.sight, signal)),
        )

    def _clip(self, trip: Trip, moment: _Moment, signal: str, rng: np.random.Generator) -> Exhibit:
        now = moment.marked.frame
        frames = range(now + 1 - CLIP_FRAMES, now + 1)
        stage = moment.sight.shot.stage
        sights = {frame: Sight(self._renderer, self._shot(stage, trip.episode.frames[frame])) for frame in frames[:-1]}
        clip = marking.mark_clip(sights | {now: moment.sight}, rng, moment.subjects)
        if self._traffic is None:
            return clip
        marked_ids = [sighting.id for sighting in clip.sightings]
        facts = Facts(
            walkers=list(rules.walkers(self._traffic.network, trip.states, frames, marked_ids)),
            outcomes=self._traffic.outcomes(trip.states[now], moment.sight, shows_signal=bool(signal)),
        )
        return replace(clip, facts=facts)

    def close(self) -> None:
        if not isinstance(self._split.drives, TrafficRoutes):
            self._split.drives.close()
        self._renderer.close()
        if self._traffic:
            self._traffic.close()


def _nearby(actors: np.ndarray) -> np.ndarray:
    return actors[np.hypot(*(xy(actors) - xy(actors[0])).T) < _NEARBY]
