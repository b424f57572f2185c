"""How a search went: its costs, its parameters, its annealer, and how its winner held up."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from rlcli.kernels import Array
from rlcli.report import canvas
from rlcli.report.canvas import COLOURS, Chart
from rlcli.report.formats import one_line
from rlcli.report.sources import Source
from rlcli.report.tasks import MOST_SIDE_BY_SIDE, Comparison
from rlcli.runner.intervals import Estimate, estimate

_MOST_CHOICES_NAMED = 12
_WINDOWS = 20
_STAGES = {
    "winner, tuning seeds": "o",
    "winner, held-out seeds": "D",
    "defaults, held-out seeds": "s",
}


def sweep_charts(task: Comparison) -> Iterator[Chart]:
    scored = [(s, name) for s, name in task.sweeps.items() if np.isfinite(s.complete_costs).any()]
    sweeps = dict(scored[:MOST_SIDE_BY_SIDE])
    by_objective: dict[str, dict[Source, str]] = {}
    for source, name in sweeps.items():
        objective = {k: v for k, v in source.settings.items() if k.startswith("objective")}
        by_objective.setdefault(repr(objective), {})[source] = name
    for alike in by_objective.values():
        yield _best_cost(task.title, alike)
        yield from _held_out(task.title, alike)
    for source, name in sweeps.items():
        yield _parameters(f"Trials of {name} on {task.title}", source)
        yield from _annealer(f"Annealing of {name} on {task.title}", source)


def _cost_label(source: Source) -> str:
    return f"cost (objective={one_line(source.settings.get('objective'))})"


def _dots(axes: Axes, across: Array, up: Array, colour: str, strength: float = 0.6) -> Artist:
    many = len(up) > 1000
    return axes.scatter(
        across,
        up,
        s=3 if many else 9,
        color=colour,
        alpha=strength * (0.6 if many else 1),
        linewidths=0,
        rasterized=len(up) > 100,
    )


def _best_cost(title: str, sweeps: Mapping[Source, str]) -> Chart:
    figure, (axes,) = canvas.panels(f"Lowest cost so far on {title}", 1, across=1, height=2.6)
    legend: dict[str, Artist] = {}
    rows: list[tuple[Any, ...]] = []
    for number, (source, name) in enumerate(sweeps.items()):
        trials, costs = source.trials.numbers("trial"), source.complete_costs
        best = np.fmin.accumulate(costs)
        _dots(axes, trials, costs, COLOURS[number], strength=0.35)
        (legend[name],) = axes.step(trials, best, where="post", **canvas.line_style(number))
        rows += [(name, int(n), *both) for n, *both in zip(trials, costs, best, strict=True)]
        axes.set(xlabel="trial", ylabel=_cost_label(source))
    canvas.count_ticks(axes.xaxis)
    canvas.add_legend(figure, legend)
    caption = "The lowest cost so far on the tuning seeds, and a dot for each complete trial."
    return Chart("best_cost", caption, figure, ("sweep", "trial", "cost", "best_cost"), rows)


def _stages(source: Source) -> list[tuple[float | None, Estimate]]:
    """The cost and the return of each of `_STAGES`."""
    summary = source.summary or {}
    winning = source.trials.numbers("return_mean")[_is_winner(source)].tolist()
    seeds = summary.get("seeds_per_trial", len(summary["tuning_seeds"]))
    tuning = Estimate(seeds, winning[0] if winning else None)
    return [
        (summary["tuning_cost"], tuning),
        (summary["test_cost"], estimate(summary["test"]["returns"])),
        (summary["default_test_cost"], estimate(summary["default_test"]["returns"])),
    ]


def _is_winner(source: Source) -> Array:
    return np.asarray(source.trials.numbers("trial") == (source.summary or {}).get("best_trial"))


def _held_out(title: str, sweeps: Mapping[Source, str]) -> Iterator[Chart]:
    ended = {name: _stages(s) for s, name in sweeps.items() if s.summary and s.summary["test"]}
    if not ended:
        return
    title = f"Tuning and held-out scores on {title}"
    figure, (left, right) = canvas.panels(title, 2, across=2, height=0.8 + 0.55 * len(ended))
    legend: dict[str, Artist] = {}
    rows = []
    for number, (stage, marker) in enumerate(_STAGES.items()):
        costs, returns = zip(*(stages[number] for stages in ended.values()), strict=True)
        heights, colour = np.arange(len(ended)) + 0.24 * (number - 1), COLOURS[number]
        (legend[stage],) = left.plot(np.array(costs, float), heights, marker, color=colour, ms=5)
        means, lows, highs = canvas.spread_of(returns)
        right.hlines(heights, lows, highs, color=colour)
        right.plot(means, heights, marker, color=colour, ms=5)
        for name, cost, value in zip(ended, costs, returns, strict=True):
            rows.append((name, stage, cost, *canvas.estimate_cells(value)))
    canvas.name_rows(left, [canvas.wrapped(name, 30) for name in ended])
    canvas.name_rows(right, [""] * len(ended))
    for axes in (left, right):
        axes.locator_params("x", nbins=4)
    left.set(title="Cost: lower is better", xlabel=_cost_label(next(iter(sweeps))))
    right.set(title="Return: higher is better", xlabel="final greedy return")
    canvas.add_legend(figure, legend)
    caption = (
        "The winner on the seeds that chose it, and on seeds that the search never saw, beside the "
        "untuned defaults. The held-out figures, ± one standard error, are the ones to report."
    )
    columns = ("sweep", "stage", "cost", *canvas.ESTIMATE_COLUMNS)
    yield Chart("held_out", caption, figure, columns, rows)


def _parameters(title: str, source: Source) -> Chart:
    keys, trials, costs = list(source.space), source.trials, source.complete_costs
    across = 2 if len(keys) == 4 else 3
    figure, panels = canvas.panels(title, len(keys), across, height=2.0)
    won = _is_winner(source)
    legend: dict[str, Artist] = {}
    columns = []
    for number, (axes, key) in enumerate(zip(panels, keys, strict=True)):
        written = source.space[key]
        if isinstance(written, Mapping):
            places = trials.numbers(key)
            columns.append(places.tolist())
        else:
            columns.append([one_line(cell) for cell in trials.text(key)])
            places = _place_choices(axes, columns[-1])
        legend["trial"] = _dots(axes, places, costs, COLOURS[0])
        if won.any():
            star = axes.plot(places[won], costs[won], "*", color=COLOURS[1], markersize=11)
            legend["winner"] = star[0]
        if isinstance(written, Mapping):
            _set_scale(axes, str(written.get("scale")))
        axes.set(xlabel=one_line(key), ylabel="" if number % across else _cost_label(source))
    canvas.add_legend(figure, legend)
    caption = "Each complete trial's cost against each searched key, on the scale of the search."
    rows = list(zip(map(int, trials.numbers("trial")), *columns, costs.tolist(), strict=True))
    return Chart("parameters", caption, figure, ("trial", *map(one_line, keys), "cost"), rows)


def _place_choices(axes: Axes, cells: list[str]) -> Array:
    """Choices stand evenly apart. Sorting by length first puts whole numbers in order."""
    choices = sorted(set(cells), key=lambda cell: (len(cell.partition(".")[0]), cell))
    places = {choice: place for place, choice in enumerate(choices)}
    named = choices[:: math.ceil(len(choices) / _MOST_CHOICES_NAMED)]
    slant = 45 if sum(map(len, named)) > 30 else 0
    axes.set_xticks([places[choice] for choice in named], named, rotation=slant)
    axes.set_xlim(-0.5, len(choices) - 0.5)
    return np.array([places[cell] for cell in cells])


def _set_scale(axes: Axes, scale: str) -> None:
    if scale == "linear":
        axes.locator_params("x", nbins=4)
    elif scale == "log":
        axes.set_xscale("log")
        canvas.log_ticks(axes.xaxis)
    elif scale == "logit":
        axes.set_xscale("logit")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.8g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())


def _annealer(title: str, source: Source) -> Iterator[Chart]:
    trials = source.trials.numbers("trial")
    names = {"temperature": "temperature", "field": "transverse field"}
    schedules = {name: source.trials.numbers(name) for name in names}
    schedules = {name: values for name, values in schedules.items() if (values > 0).any()}
    if not schedules:
        return
    figure, (cooling, accepting) = canvas.panels(title, 2, across=2, height=2.3)
    legend: dict[str, Artist] = {}
    rows: list[tuple[Any, ...]] = []
    for number, (name, values) in enumerate(schedules.items()):
        (legend[names[name]],) = cooling.semilogy(trials, values, **canvas.line_style(number))
        rows += [(name, int(trial), value) for trial, value in zip(trials, values, strict=True)]
    cooling.set(title="Schedule", ylabel=" and ".join(schedules))
    canvas.log_ticks(cooling.yaxis)

    verdicts = np.array(source.trials.text("accepted"), str)
    judged = np.flatnonzero(verdicts != "")
    windows = np.array_split(judged, min(_WINDOWS, max(1, len(judged) // 10)))
    shares = [(trials[w].mean(), (verdicts[w] == "True").mean()) for w in windows if len(w)]
    (legend["share accepted"],) = accepting.plot(
        *np.reshape(shares, (-1, 2)).T, "o-", color=COLOURS[2], markersize=3, clip_on=False
    )
    rows += [("accepted", *share) for share in shares]
    accepting.set(title="Acceptance", ylabel="proposals accepted", ylim=(0, 1))
    accepting.yaxis.set_major_formatter(PercentFormatter(1))
    accepting.sharex(cooling)
    for axes in (cooling, accepting):
        axes.set_xlabel("trial")
        canvas.count_ticks(axes.xaxis)
    canvas.add_legend(figure, legend)
    caption = (
        "The annealer's schedule, in units of the mean change of cost, and the share of new "
        "proposals that it accepted in each stretch of trials. With optimizer.model, it judged "
        "them on the model, and only the most promising became trials."
    )
    yield Chart("annealer", caption, figure, ("series", "trial", "value"), rows)
