"""The table of this process's live stages, in which a kernel finds a stage by its id.

It takes no lock, since the garbage collector may free a stage in any thread and at any time.
"""

import itertools
import weakref

import numpy as np

from dreamland.renderers.scenery.tables import MAX_STAGES, STAGE

Buffers = dict[str, np.ndarray]  # by the names in `tables.BUFFERS`

HEADERS = np.zeros(MAX_STAGES, STAGE)  # the system gives it memory only as rows are used
_BUFFERS = np.empty(MAX_STAGES, object)
_freed_rows: list[int] = []
_new_rows = itertools.count()
_serials = itertools.count(1)


def with_addresses(header: np.ndarray, buffers: Buffers) -> np.ndarray:
    """A copy of a `STAGE` record that points to these arrays."""
    header = header.copy()
    for name, array in buffers.items():
        header[name] = array.ctypes.data
    return header


def register(owner: object, header: np.ndarray, buffers: Buffers) -> int:
    """List a stage for as long as `owner` lives, and return its id, which is never used again."""
    try:
        row = _freed_rows.pop()
    except IndexError:
        row = next(_new_rows)
    if row >= MAX_STAGES:
        raise ValueError(f"A process can hold at most {MAX_STAGES} stages at a time.")
    stage_id = next(_serials) * MAX_STAGES + row
    _BUFFERS[row] = buffers
    HEADERS[row] = with_addresses(header, buffers)
    HEADERS["id"][row] = stage_id
    weakref.finalize(owner, _free, row).atexit = False
    return stage_id


def _free(row: int) -> None:
    HEADERS["id"][row] = 0
    _BUFFERS[row] = None
    _freed_rows.append(row)


def hold(stage_ids: np.ndarray) -> np.ndarray:
    """Each stage's `Buffers`. Keeping the result keeps their memory, whatever becomes of the stages."""
    return _BUFFERS[stage_ids % MAX_STAGES]
