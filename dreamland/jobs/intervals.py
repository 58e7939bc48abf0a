"""95% confidence intervals for reports."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import TypedDict

import numpy as np
from scipy import stats


class Estimate(TypedDict):
    mean: float
    low: float | None  # None for a single value
    high: float | None


def rate(outcomes: Sequence[bool]) -> Estimate:
    """The share of true outcomes, with Wilson's interval."""
    interval = stats.binomtest(int(sum(outcomes)), len(outcomes)).proportion_ci(method="wilson")
    return {"mean": float(np.mean(outcomes)), "low": float(interval.low), "high": float(interval.high)}


def grouped_rate(outcomes: Sequence[bool], groups: Sequence[Hashable]) -> Estimate:
    """Wilson's interval, widened by as much as the outcomes within each group go together (Kish's design effect)."""
    share, count, residuals = float(np.mean(outcomes)), len(outcomes), defaultdict[Hashable, float](float)
    for outcome, group in zip(outcomes, groups, strict=True):
        residuals[group] += outcome - share
    effect = 1.0
    if len(residuals) > 1 and 0 < share < 1:
        between = sum(value**2 for value in residuals.values()) * len(residuals) / (len(residuals) - 1)
        effect = max(between / (count * share * (1 - share)), 1.0)
    spread = stats.norm.ppf(0.975) ** 2 * effect / count
    centre, half = share + spread / 2, np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return {"mean": share, "low": float((centre - half) / (1 + spread)), "high": float((centre + half) / (1 + spread))}


def grouped_mean(values: Sequence[float], groups: Sequence[Hashable]) -> Estimate:
    """The mean, with Student's interval on a standard error that takes groups, not values, as independent."""
    centre, residuals = float(np.mean(values)), defaultdict[Hashable, float](float)
    for value, group in zip(values, groups, strict=True):
        residuals[group] += value - centre
    if (count := len(residuals)) < 2:
        return {"mean": centre, "low": None, "high": None}
    error = np.sqrt(sum(value**2 for value in residuals.values()) * count / (count - 1)) / len(values)
    half = float(stats.t.ppf(0.975, count - 1) * error)
    return {"mean": centre, "low": centre - half, "high": centre + half}


def percent(estimate: Estimate) -> str:
    bounds = "" if estimate["low"] is None else f" ({100 * estimate['low']:.1f} to {100 * (estimate['high'] or 0):.1f})"
    return f"{100 * estimate['mean']:.1f}{bounds}"


def mean(values: Sequence[float]) -> Estimate:
    """The mean, with Student's interval."""
    centre = float(np.mean(values))
    if len(values) < 2:
        return {"mean": centre, "low": None, "high": None}
    half = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return {"mean": centre, "low": centre - half, "high": centre + half}


def resampled_mean(values: Sequence[float]) -> Estimate:
    """The mean, with a bootstrap's interval, which stays within the values' range however skewed they are."""
    if len(values) < 2:
        return mean(values)
    found = stats.bootstrap([values], np.mean, n_resamples=2000, batch=100, method="percentile", rng=0)
    low, high = map(float, found.confidence_interval)
    return {"mean": float(np.mean(values)), "low": low, "high": high}
