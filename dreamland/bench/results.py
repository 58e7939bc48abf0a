"""Benchmark results, and their table."""

import platform
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from dreamland.renderers.devices import cpu_count


@dataclass(frozen=True)
class Result:
    """One row of the table.

    Attributes:
        peer: the name of what the value is compared with.
        peer_value: in the same unit, from the same run.
        target: for the ratio, or for the value where there is no peer.
        at_most: whether the target is an upper limit.
    """

    name: str
    value: float
    unit: str
    peer: str = ""
    peer_value: float | None = None
    target: float | None = None
    at_most: bool = False

    @property
    def figure(self) -> float:
        """What the target is for."""
        return self.value / self.peer_value if self.peer_value else self.value

    @property
    def met(self) -> bool | None:
        """None if there is no target."""
        if self.target is None:
            return None
        return bool(self.figure <= self.target if self.at_most else self.figure >= self.target)


class Skipped(NamedTuple):
    """Something that this machine cannot measure."""

    name: str
    reason: str


Rows = Iterator[Result | Skipped]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _target_cell(result: Result) -> str:
    if result.target is None:
        return ""
    sign = "≤" if result.at_most else "≥"
    times = "×" if result.peer_value else ""
    verdict = "" if result.met else " MISSED"
    return f"{sign} {_number(result.target)}{times}{verdict}"


def _cells(result: Result) -> list[str]:
    against = ""
    ratio = ""
    if result.peer_value:
        against = f"{result.peer}: {_number(result.peer_value)}"
        ratio = f"{_number(result.figure)}×"
    return [result.name, f"{_number(result.value)} {result.unit}", against, ratio, _target_cell(result)]


def table(results: list[Result]) -> str:
    """The results as a Markdown table."""
    heading = ["Measure", "Dreamland", "Against", "Ratio", "Target"]
    rows = [_cells(result) for result in results]
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]

    def line(cells: list[str]) -> str:
        padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]
        return f"| {' | '.join(padded)} |"

    rule = ["-" * width for width in widths]
    return "\n".join(map(line, [heading, rule, *rows]))


def _cpu_name() -> str:
    linux_info = Path("/proc/cpuinfo")
    if linux_info.exists():
        for line in linux_info.read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor()


def hardware(device: str) -> dict[str, object]:
    """The machine and the versions that the figures are from. `device` is "cpu" or "cuda:N"."""
    from llvmlite import binding

    facts: dict[str, object] = {
        "cpu": f"{_cpu_name()} ({binding.get_host_cpu_name()})",
        "cores": cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }
    for package in ("dreamland-gym", "numba", "numpy"):
        facts[package] = metadata.version(package)
    if device != "cpu":
        import torch

        facts["gpu"] = torch.cuda.get_device_name(device)
    return facts
