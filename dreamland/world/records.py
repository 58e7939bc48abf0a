"""Tables whose rows compiled code reads and writes by their fields' names."""

import numpy as np
from numpy.typing import DTypeLike


def record_type(**fields: DTypeLike) -> np.dtype:
    """A row with these fields, in this order and aligned as a C struct."""
    return np.dtype(list(fields.items()), align=True)
