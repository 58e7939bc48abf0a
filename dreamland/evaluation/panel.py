"""The set of judges that one report uses."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from dreamland.core import checks
from dreamland.datasets.real import Reader
from dreamland.evaluation.judges import Dino, DinoProbe, Inception, PaperReader

CHOICES = ("auto", "paper", "dinov2")


@dataclass(frozen=True)
class Panel:
    features: Inception | Dino
    reader: Reader

    @classmethod
    def load(cls, choice: str, photos: Path, device: str) -> "Panel":
        """The paper's judges or DINOv2's, whose probe is fitted to `photos`. "auto" takes the paper's if it can."""
        if checks.choice("set of judges", choice, CHOICES) != "dinov2":
            try:
                reader = PaperReader(device)
                return cls(Inception(device), reader)
            except OSError as error:
                if choice == "paper":
                    raise
                warnings.warn(f"The paper's judges cannot be had, so DINOv2 judges. {error}", stacklevel=2)
        dino = Dino(device)
        return cls(dino, DinoProbe(dino, photos))
