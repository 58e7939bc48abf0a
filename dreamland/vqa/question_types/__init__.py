"""MetaVQA's 30 types of question. Each is a function from a situation to all the drafts that are fair to ask of it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from dreamland.vqa.question_types import groups, motion, pairs, single
from dreamland.vqa.question_types.draft import Draft
from dreamland.vqa.situations import Situation


class QuestionType(NamedTuple):
    drafts: Callable[[Situation], Iterator[Draft]]
    supertype: str = "spatial"
    fewest_options: int = 3
    share: int = 1  # of a set, beside the others'


QUESTION_TYPES = {
    "identify_color": QuestionType(single.identify_color),
    "identify_type": QuestionType(single.identify_type),
    "identify_distance": QuestionType(single.identify_distance),
    "identify_position": QuestionType(single.identify_position),
    "identify_heading": QuestionType(single.identify_heading),
    "relative_distance": QuestionType(pairs.relative_distance),
    "relative_position": QuestionType(pairs.relative_position),
    "relative_heading": QuestionType(pairs.relative_heading, fewest_options=2),
    "pick_closer": QuestionType(pairs.pick_closer),
    **{f"identify_{name}": QuestionType(ranking.identify) for name, ranking in groups.RANKINGS.items()},
    **{f"order_{name}": QuestionType(ranking.order) for name, ranking in groups.RANKINGS.items()},
    "describe_sector": QuestionType(groups.describe_sector),
    "describe_distance": QuestionType(groups.describe_distance),
    "relative_predict_crash_still": QuestionType(motion.relative_predict_crash_still, fewest_options=2),
    "relative_predict_crash_dynamic": QuestionType(motion.relative_predict_crash_dynamic, fewest_options=2),
    "predict_crash_ego_still": QuestionType(motion.predict_crash_ego_still, "embodied", fewest_options=2),
    "predict_crash_ego_dynamic": QuestionType(motion.predict_crash_ego_dynamic, "embodied", fewest_options=2),
    "embodied_distance": QuestionType(motion.embodied_distance, "embodied"),
    "embodied_sideness": QuestionType(motion.embodied_sideness, "embodied"),
    "embodied_collision": QuestionType(motion.embodied_collision, "embodied", fewest_options=2),
    "grounding": QuestionType(single.grounding, "grounding"),
    # One for nearly every training picture: it says far more about each mark than a choice among four does.
    "describe_scenario": QuestionType(groups.describe_scenario, "description", share=10),
}
TEXT_DECIDES = ("embodied_distance", "embodied_sideness")  # so they are scored apart
NEED_PATHS = (*TEXT_DECIDES, "embodied_collision")
TRAINING_ONLY = "describe_scenario"
