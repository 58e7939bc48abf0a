"""Visual question answering, after MetaVQA: generating question sets, tuning a VLM on them, and scoring it."""

from dreamland.vqa.parsing import parse_answer
from dreamland.vqa.reading import read_questions
from dreamland.vqa.records import Question

__all__ = ["Question", "parse_answer", "read_questions"]
