"""Run folders written by hand, so that a report's right answers are known."""

import csv
import json
from pathlib import Path

import numpy as np
import yaml

from rlcli.report.pong_figures import STATISTICS

OUTSIDE = {"name": "gym", "id": "CartPole-v1", "kwargs": {}}


def write_rows(path, rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with Path(path).open("w", newline="") as file:
        table = csv.DictWriter(file, columns, lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


def read_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def curve_rows(curves):
    """From {seed: {step: greedy return}}."""
    return [
        {"seed": seed, "step": step, "eval_return": value}
        for seed, curve in curves.items()
        for step, value in curve.items()
    ]


def write_run(folder, returns=None, rows=(), config=None, **summary):
    """A run on a task whose optimum is 1 and whose random return is 0. No returns: unfinished."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    usual = {"env": OUTSIDE, "agent": {"name": "tabular"}, "policy": {"name": "greedy"}, "seeds": 1}
    (folder / "config.yaml").write_text(yaml.safe_dump(usual | (config or {}), sort_keys=False))
    if rows:
        write_rows(folder / "metrics.csv", rows)
    if returns is not None:
        failed = [seed for seed, value in enumerate(returns) if value is None]
        written = {
            "format_version": 1,
            "kind": "train",
            "seeds": list(range(len(returns))),
            "returns": returns,
            "optimal_return": 1.0,
            "random_return": 0.0,
            "failures": [{"seed": seed, "cause": "Q diverged"} for seed in failed],
            "stats": {},
        }
        (folder / "summary.json").write_text(json.dumps(written | summary))
    return folder


def write_pong(folder, rho, agent="tabular"):
    """Three seeds of made-up statistics, with rows at different steps and an empty cell."""
    centres = 10 ** (1.5 - rho), 0.5 + 0.4 * rho, 30 - 20 * rho
    finals = {
        name: [centre * share for share in (0.9, 1, 1.1)]
        for name, centre in zip(STATISTICS, centres, strict=True)
    }
    rows = [
        {"seed": seed, "step": (1000 + 30 * seed) * row, "train_return_mean": -2.0 - seed + row}
        | dict.fromkeys(("eval_return", "eval_return_left"), row - seed)
        | {"eval_return_right": rho * row - seed}
        | {name: values[seed] * np.sqrt(row / 5) for name, values in finals.items()}
        for row in range(1, 6)
        for seed in range(3)
    ]
    rows[0][STATISTICS[1]] = None
    returns = {"left": [5.0, 4.0, 3.0], "right": [5 * rho - seed for seed in range(3)]}
    return write_run(
        folder,
        returns["left"],
        rows,
        {"env": {"name": "pong", "rho": rho}, "agent": {"name": agent}},
        optimal_return=None,
        stats={name: values[1] for name, values in finals.items()},
        seed_stats=finals,
        agents={name: {"role": "learner", "returns": each} for name, each in returns.items()},
    )
