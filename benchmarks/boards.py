"""Board games and masks: python benchmarks/boards.py [tictactoe|connect_four|taxi] [KEY=VALUE]...

Times are the processor's, for all of `rlcli.train`. The opponents here share no code with rlcli.
"""

import csv
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

import rlcli

GAMES = 500
"""Of Connect Four, from each seat against each opponent."""


def trained(overrides):
    began, out = time.process_time(), Path(tempfile.mkdtemp(), "run")
    (result,) = rlcli.train([*overrides, "workers=1"], out=out)
    return result, time.process_time() - began


def lines_of(rows, columns, length):
    """Each winning line, as a bit for each of its cells."""
    found = []
    for row, column in np.ndindex(rows, columns):
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
            cells = [(row + down * n, column + across * n) for n in range(length)]
            if all(0 <= r < rows and 0 <= c < columns for r, c in cells):
                found.append(sum(1 << r * columns + c for r, c in cells))
    return found


def has_won(marks, lines):
    return any(marks & line == line for line in lines)


def seen(own, other, shape, legal):
    cells = range(shape[0] * shape[1])
    board = np.array([(own >> cell & 1, other >> cell & 1) for cell in cells], np.int8)
    return {"observation": board.reshape(*shape, 2), "action_mask": np.array(legal, np.int8)}


def lost_games(policy, moves_first):
    """Of tic-tac-toe, over every reply and every way to break the policy's ties."""
    lines = lines_of(3, 3, 3)

    @cache
    def lost(own, other, is_own_turn):
        free = [cell for cell in range(9) if not (own | other) >> cell & 1]
        if has_won(own, lines) or has_won(other, lines) or not free:
            return int(has_won(other, lines))
        if not is_own_turn:
            return sum(lost(own, other | 1 << cell, True) for cell in free)
        q = policy.q_values(seen(own, other, (3, 3), [cell in free for cell in range(9)]))
        best = [cell for cell in free if q[cell] == q[free].max()]
        return sum(lost(own | 1 << cell, other, False) for cell in best)

    return lost(0, 0, moves_first)


def tictactoe(overrides):
    chosen = [each for each in overrides if each.startswith("agent=")]
    for agent in chosen or ["agent=tabular", "agent=dqn"]:
        result, seconds = trained(
            ["env=pettingzoo", "env.id=classic/tictactoe-v3", agent, *overrides]
        )
        for seed in result["seeds"]:
            policy = rlcli.load(result["dir"], seed=seed)
            lost = [lost_games(policy, moves_first) for moves_first in (True, False)]
            each = seconds / len(result["seeds"])
            print(f"{agent} seed {seed}: {each:.0f} s; games lost as first, second: {lost}")


FOURS = lines_of(6, 7, 4)


def drops(taken):
    """For each column that is not full, the cell that a piece would land on."""
    cells = (
        (c, [1 << 7 * r + c for r in range(6) if not taken >> 7 * r + c & 1]) for c in range(7)
    )
    return {column: free[-1] for column, free in cells if free}


def at_random(own, other, generator):
    return generator.choice(list(drops(own | other)))


def two_ply(own, other, generator):
    """Wins if it can, and otherwise avoids a move that lets the other win at once."""

    def worth(cell):
        if has_won(own | cell, FOURS):
            return 1
        replies = drops(own | other | cell).values()
        return -any(has_won(other | reply, FOURS) for reply in replies)

    worths = {column: worth(cell) for column, cell in drops(own | other).items()}
    return generator.choice([c for c, value in worths.items() if value == max(worths.values())])


def wins(policy, opponent, moves_first, generator):
    own, other, is_own_turn = 0, 0, moves_first
    while (free := drops(own | other)) and not has_won(other, FOURS):
        if is_own_turn:
            own |= free[policy.act(seen(own, other, (6, 7), [c in free for c in range(7)]))]
            if has_won(own, FOURS):
                return True
        else:
            other |= free[opponent(other, own, generator)]
        is_own_turn = not is_own_turn
    return False


def connect_four(overrides):
    game = ["env=pettingzoo", "env.id=classic/connect_four-v3", "agent=dqn"]
    result, seconds = trained([*game, *overrides])
    print(f"{result['steps']:,} steps in {seconds:.0f} s")
    for seed in result["seeds"]:
        policy, generator = rlcli.load(result["dir"], seed=seed), np.random.default_rng(0)
        for opponent in (at_random, two_ply):
            first, second = (
                np.mean([wins(policy, opponent, moves_first, generator) for _ in range(GAMES)])
                for moves_first in (True, False)
            )
            print(f"seed {seed}, {opponent.__name__}: wins {first:.1%} first, {second:.1%} second")


def taxi(overrides):
    """The first point of each seed's curve that is within 1 of the optimum."""
    for masks in ("true", "false"):
        keys = ["env=gym", "env.id=Taxi-v4", "seeds=10", "limit=300000", "eval.every=2000"]
        result, _ = trained([*keys, "eval.curve_episodes=200", f"env.masks={masks}", *overrides])
        solved = dict.fromkeys(result["seeds"], np.inf)
        with Path(result["dir"], "metrics.csv").open() as file:
            for row in reversed(list(csv.DictReader(file))):
                if float(row["eval_return"]) > result["optimal_return"] - 1:
                    solved[int(row["seed"])] = int(row["step"])
        steps = list(solved.values())
        print(f"env.masks={masks}: median {np.median(steps):,.0f} steps, of {steps}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tictactoe, connect_four, taxi)}
    named = [parts[word] for word in sys.argv[1:] if word in parts]
    for part in named or parts.values():
        part([word for word in sys.argv[1:] if word not in parts])
