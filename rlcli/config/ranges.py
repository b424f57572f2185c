"""Several values for one key: a list of them, or an interval."""

import math
from dataclasses import dataclass
from typing import Any

from rlcli.errors import InputError

SCALES = ("linear", "log", "logit")


@dataclass(frozen=True)
class Choices:
    values: tuple[Any, ...]

    @property
    def size(self) -> float:
        return len(self.values)

    def at(self, position: float) -> Any:
        """The value at a position from 0 to 1."""
        return self.values[min(int(position * len(self.values)), len(self.values) - 1)]

    def written(self) -> Any:
        """As an experiment file has it."""
        return self.values

    def __str__(self) -> str:
        shown = ", ".join(map(str, self.values[:6]))
        return shown + (f" … ({len(self.values)} values)" if len(self.values) > 6 else "")


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    scale: str = "linear"
    """`logit` is logarithmic in the distance from 0 and from 1, which suits a discount."""
    integer: bool = False

    def check(self, key: str) -> None:
        if self.scale not in SCALES:
            raise InputError(f"{key}: the scale must be one of {', '.join(SCALES)}.")
        if not self.low < self.high:
            raise InputError(
                f"{key}: an interval needs its lower bound first, and "
                f"{self.low:g} is not below {self.high:g}."
            )
        if self.integer and (self.low % 1 or self.high % 1):
            raise InputError(f"{key}: an interval of whole numbers needs whole bounds.")
        if self.scale == "log" and self.low <= 0:
            raise InputError(f"{key}: a log scale must start above 0, not at {self.low:g}.")
        if self.scale == "logit" and not 0 < self.low < self.high < 1:
            raise InputError(f"{key}: a logit scale must lie strictly between 0 and 1.")

    @property
    def size(self) -> float:
        return self.high - self.low + 1 if self.integer else math.inf

    def at(self, position: float) -> float:
        # Each whole number gets the stretch around it, so the two ends are as likely as the rest.
        margin = 0.5 if self.integer else 0.0
        low, high = self._stretch(self.low - margin), self._stretch(self.high + margin)
        value = low + position * (high - low)
        if self.scale != "linear":
            value = math.exp(value) if self.scale == "log" else 1 / (1 + math.exp(-value))
        # Digits far below the interval's width would only make the winner hard to read.
        finest = self.high - self.low
        if self.scale != "linear":
            finest = min(finest, value, 1 - value if self.scale == "logit" else math.inf)
        value = round(value) if self.integer else round(value, 4 - math.floor(math.log10(finest)))
        return min(max(value, self.low), self.high)

    def _stretch(self, value: float) -> float:
        if self.scale == "linear":
            return value
        return math.log(value if self.scale == "log" else value / (1 - value))

    def written(self) -> Any:
        return {"low": self.low, "high": self.high, "scale": self.scale, "integer": self.integer}

    def __str__(self) -> str:
        scale = "" if self.scale == "linear" else f" ({self.scale})"
        return f"{self.low:,.10g} to {self.high:,.10g}{scale}"


Range = Choices | Interval
