"""Telling what a reasoning model says from what it only thinks."""

import re

_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning|analysis)"
# Each family of models has its own markers.
_START = re.compile(
    rf"[<◁]{_TAG}[>▷]|\[THINK\]|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel\|>analysis", re.IGNORECASE
)
_END = re.compile(
    rf"[<◁]/{_TAG}[>▷]|\[/THINK\]|<\|(?:end_of_thought|end_thinking)\|>|<\|channel\|>final", re.IGNORECASE
)


def without_thinking(reply: str) -> str:
    """A reply less its thinking. Thinking that was cut off runs to the reply's end."""
    parts = _END.split(reply)
    if len(parts) > 1 and not _START.search(parts[0]):
        del parts[0]  # the chat template put the starting marker in the prompt
    return "\n".join(_START.split(part)[0] for part in parts).strip()
