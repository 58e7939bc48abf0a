"""The ways in which a model that works can still leave one question unanswered."""


class NoReply(ValueError):
    """The model gave no reply to this question, though it may to others. The message says why."""


class Refusal(NoReply):
    """The model, or its provider's content filter, declined the question."""


class CutOff(NoReply):
    """The model spent all its tokens on thinking."""
