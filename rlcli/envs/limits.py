"""The least and the most that one episode can return."""

from collections.abc import Iterable

Limits = tuple[float, float]


def episode_limits(
    steps: Iterable[float], endings: Iterable[tuple[float, int]], horizon: int
) -> Limits:
    """`steps` are the rewards of steps that do not end an episode. Each of `endings` is the reward
    of one that does, with the fewest steps that such an episode takes."""
    paid = list(steps)
    returns = [reward * horizon for reward in paid] + [
        last + reward * (length - 1)
        for last, fewest in endings
        if fewest <= horizon
        for length in (fewest, horizon)
        for reward in paid
    ]
    return min(returns), max(returns)
