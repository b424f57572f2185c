"""Hydra's grammar for lists, grids and search spaces."""

from itertools import islice
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, QuotedString, RangeSweep
from hydra.errors import HydraException

from rlcli.config.ranges import SCALES, Choices, Interval
from rlcli.errors import InputError

MOST_CHOICES = 100_000
_PARSER = OverridesParser.create()


def parse_value(name: str, text: str) -> Any:
    """A plain value, `Choices` or an `Interval`."""
    try:
        return _plain(name, _PARSER.parse_override(f"key={text}").value())
    except InputError:
        raise
    except (HydraException, TypeError, ValueError, ArithmeticError) as error:
        reason = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(f"Cannot read {name}={text}: {reason}") from None


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, QuotedString):
        return value.text
    if isinstance(value, list):
        return [_plain(name, item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(name, item) for key, item in value.items()}
    if isinstance(value, ChoiceSweep | RangeSweep) and value.tags:
        raise InputError(
            f"{name}: only an interval takes a tag, as in tag(log,int(interval(1,99)))."
        )
    if isinstance(value, ChoiceSweep):
        return Choices(tuple(_plain(name, item) for item in value.list))
    if isinstance(value, RangeSweep):
        values = tuple(islice(value.range(), MOST_CHOICES + 1))
        if not 0 < len(values) <= MOST_CHOICES:
            raise InputError(f"{name}: a range must have from 1 to {MOST_CHOICES:,} values.")
        return Choices(values)
    if isinstance(value, IntervalSweep):
        if len(value.tags) > 1 or not value.tags <= set(SCALES):
            raise InputError(f"{name}: an interval takes one of the tags {', '.join(SCALES)}.")
        scale = next(iter(value.tags), "linear")
        low, high = cast(tuple[float, float], (value.start, value.end))
        return Interval(low, high, scale, isinstance(low, int))
    return value
