"""The set of judges that one report uses."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dreamland.core import checks
from dreamland.datasets.photos import read_photo
from dreamland.datasets.real import Reader
from dreamland.evaluation.judges import Dino, DinoProbe, Inception, PaperReader

CHOICES = ("auto", "paper", "dinov2")


@dataclass(frozen=True)
class Panel:
    extractor: Inception | Dino  # of the features that KID and FID compare
    reader: Reader  # of classes and depth
    device: str  # where they run

    @classmethod
    def load(cls, choice: str, photos: Path, device: str) -> "Panel":
        """The paper's judges or DINOv2's, whose probe is fitted to `photos`. "auto" takes the paper's if it can."""
        if checks.choice("set of judges", choice, CHOICES) != "dinov2":
            try:
                reader = PaperReader(device)
                return cls(Inception(device), reader, device)
            except OSError as error:
                if choice == "paper":
                    raise
                warnings.warn(f"The paper's judges cannot be had, so DINOv2 judges. {error}", stacklevel=2)
        dino = Dino(device)
        return cls(dino, DinoProbe(dino, photos), device)

    def names(self) -> dict[str, str]:
        """What a report calls the judges."""
        return {"features": self.extractor.name, "depth_and_classes": self.reader.name}

    def photo_features(self, photos: list[Path], size: tuple[int, int]) -> np.ndarray:
        """The features (photos, D) of real photos, cropped and scaled to `size`, the frames' height and width."""
        return np.stack([self.extractor.features(read_photo(path, size).image) for path in tqdm(photos, "Photos")])
