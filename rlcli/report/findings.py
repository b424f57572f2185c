"""A sweep's summary in plain sentences, for the terminal and for reports."""

from collections.abc import Iterator, Mapping
from typing import Any

from rlcli.report.formats import figure, one_line
from rlcli.runner.intervals import RISK

NOTABLE_RATIO = 1.1
"""Of the steps of training. Nearer 1, they count as the same."""
LEAST_SHARE = 0.05


def verdict_of(summary: Mapping[str, Any]) -> str | None:
    """Whether the winner's held-out return really differs from the defaults', and at what price."""
    if not (found := summary.get("difference")):
        return None
    gap, chance = found["difference"], found["p_value"]
    size = f"{'higher' if gap > 0 else 'lower'} by {figure(abs(gap))}"
    if abs(gap) < 1e-9:
        returns = "The winner earns the same return as the defaults"
    elif chance is None:
        returns = f"The winner's return is {size}, but one seed cannot tell whether that is real"
    else:
        # The test is of ranks, so a few lost seeds can put the mean on the other side.
        is_real = chance < RISK and (gap > 0) == (found["win_rate"] > 0.5)
        evidence = f"p = {chance:.3f}" if chance >= 1e-3 else "p < 0.001"
        judgement = "and the difference is real" if is_real else "which could be chance"
        returns = f"The winner's return is {size}, {judgement} ({evidence})"
    ratio = summary["default_test"]["steps"] / summary["test"]["steps"]
    if ratio > NOTABLE_RATIO:
        return f"{returns}. It trains in 1/{ratio:,.{int(ratio < 10)}f} of their steps."
    if ratio < 1 / NOTABLE_RATIO:
        return f"{returns}. It trains for {1 / ratio:,.1f} times their steps."
    return f"{returns}."


def findings_of(summary: Mapping[str, Any]) -> Iterator[str]:
    """Which keys mattered, and which of those were held back by their ranges."""
    shares = summary.get("importance") or {}
    slight = [key for key, share in shares.items() if share < LEAST_SHARE]
    if shares:
        listed = (f"{one_line(key)} {shares[key]:.0%}" for key in shares if key not in slight)
        little = f" Little or nothing: {one_line(', '.join(slight))}." if slight else ""
        yield f"Keys that mattered, by their share of the effect: {', '.join(listed)}.{little}"
    for key, end in (summary.get("at_edge") or {}).items():
        advice = ", but the key mattered little" if key in slight else ": a wider one may do better"
        yield f"The best {one_line(key)} lies at the {one_line(end)} edge of its range{advice}."
