"""How work tells whoever is waiting for it how far it has come."""

import threading
import time
from collections import deque
from datetime import timedelta

RATE_SECONDS, RATE_READINGS = 1.0, 120
"""The time left comes from the rate over the latest so many readings, which are so far apart."""


class Watcher:
    """Ignores everything. The command line and notebooks have ones that draw."""

    def say(self, text: str) -> None:
        """A fact about the work that is about to start."""

    def begin(self, stage: str, total: int, unit: str) -> None:
        """A new stage, with so many units of work."""

    def advance(self, amount: float) -> None:
        """More units are done. May be called from any thread."""

    def returns(self, training: float | None, greedy: float | None) -> None:
        """A seed's latest returns, where they are new. May be called from any thread."""


class Scaled(Watcher):
    """For a part of a stage, whose units are each worth `factor` of the stage's."""

    def __init__(self, watcher: Watcher, factor: float) -> None:
        self._watcher, self._factor = watcher, factor

    def advance(self, amount: float) -> None:
        self._watcher.advance(amount * self._factor)

    def returns(self, training: float | None, greedy: float | None) -> None:
        self._watcher.returns(training, greedy)


class Tracker(Watcher):
    """Keeps count, for a display that asks now and then."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.begin("starting", 0, "")

    def begin(self, stage: str, total: int, unit: str) -> None:
        with self._lock:
            self._stage, self._total, self._unit, self._done = stage, total, unit, 0.0
            self._readings: deque[tuple[float, float]] = deque(maxlen=RATE_READINGS)
            self._returns: dict[str, float | None] = dict.fromkeys(("training", "greedy"))

    def advance(self, amount: float) -> None:
        now = time.monotonic()
        with self._lock:
            self._done, readings = self._done + amount, self._readings
            # A resumed job begins by counting what it had done, which says nothing of its rate.
            if len(readings) == 1 and now - readings[0][0] < RATE_SECONDS:
                readings[0] = readings[0][0], self._done
            elif amount and (not readings or now - readings[-1][0] >= RATE_SECONDS):
                readings.append((now, self._done))

    def returns(self, training: float | None, greedy: float | None) -> None:
        if training is not None:
            self._returns["training"] = training
        if greedy is not None:
            self._returns["greedy"] = greedy

    @property
    def share(self) -> float:
        return min(1.0, self._done / self._total) if self._total else 0.0

    def line(self) -> str:
        """As in `training: 40% of 50,000 steps, return 21 (training), 0:00:09 left`."""
        with self._lock:
            if not self._total:
                return self._stage
            parts = [f"{self._stage}: {self.share:.0%} of {self._total:,} {self._unit}"]
            known = [f"{v:.4g} ({name})" for name, v in self._returns.items() if v is not None]
            parts += [f"return {' '.join(known)}"] * bool(known)
            began, before = self._readings[0] if self._readings else (0.0, self._done)
            if self._done > before:
                pace = (time.monotonic() - began) / (self._done - before)
                left = min(pace * max(0.0, self._total - self._done), 1e9)
                parts.append(f"{timedelta(seconds=round(left))} left")
            return ", ".join(parts)
