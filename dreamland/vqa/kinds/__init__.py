"""MetaVQA's 30 types of question. Each is a function from a view to all the drafts that are fair to ask of it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from dreamland.vqa.kinds import groups, motion, pairs, single
from dreamland.vqa.kinds.draft import Draft
from dreamland.vqa.views import View


class Kind(NamedTuple):
    drafts: Callable[[View], Iterator[Draft]]
    supertype: str = "spatial"
    fewest_options: int = 3
    share: int = 1  # of a set, beside the others'


KINDS = {
    "identify_color": Kind(single.identify_color),
    "identify_type": Kind(single.identify_type),
    "identify_distance": Kind(single.identify_distance),
    "identify_position": Kind(single.identify_position),
    "identify_heading": Kind(single.identify_heading),
    "relative_distance": Kind(pairs.relative_distance),
    "relative_position": Kind(pairs.relative_position),
    "relative_heading": Kind(pairs.relative_heading, fewest_options=2),
    "pick_closer": Kind(pairs.pick_closer),
    **{f"identify_{name}": Kind(ranking.identify) for name, ranking in groups.RANKINGS.items()},
    **{f"order_{name}": Kind(ranking.sort) for name, ranking in groups.RANKINGS.items()},
    "describe_sector": Kind(groups.describe_sector),
    "describe_distance": Kind(groups.describe_distance),
    "relative_predict_crash_still": Kind(motion.relative_predict_crash_still, fewest_options=2),
    "relative_predict_crash_dynamic": Kind(motion.relative_predict_crash_dynamic, fewest_options=2),
    "predict_crash_ego_still": Kind(motion.predict_crash_ego_still, "embodied", 2),
    "predict_crash_ego_dynamic": Kind(motion.predict_crash_ego_dynamic, "embodied", 2),
    "embodied_distance": Kind(motion.embodied_distance, "embodied"),
    "embodied_sideness": Kind(motion.embodied_sideness, "embodied"),
    "embodied_collision": Kind(motion.embodied_collision, "embodied", 2),
    "grounding": Kind(single.grounding, "grounding"),
    # One for nearly every training picture: it says far more about each mark than a choice among four does.
    "describe_scenario": Kind(groups.describe_scenario, "description", share=10),
}
TEXT_DECIDES = ("embodied_distance", "embodied_sideness")  # so they are scored apart
NEED_DYNAMICS = (*TEXT_DECIDES, "embodied_collision")
TRAINING_ONLY = "describe_scenario"
