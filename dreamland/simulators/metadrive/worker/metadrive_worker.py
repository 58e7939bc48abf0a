"""The MetaDrive worker, which has no window and no assets. Importing this speeds up and mends MetaDrive."""

# ruff: noqa: E402 (the other modules import MetaDrive, which must first be imported without its drawing packages)

import metadrive_startup

metadrive_startup.import_metadrive()

import metadrive_fast_resets
import metadrive_fast_steps
import metadrive_mends
from metadrive_episodes import Worker

__all__ = ["Worker"]

metadrive_startup.run_headless()
metadrive_fast_steps.apply()
metadrive_fast_resets.apply()
metadrive_mends.apply()
