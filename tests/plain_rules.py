"""Sutton and Barto's boxes in plain Python. Each takes one player's episodes, changes `q` in place,
and yields after every step."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from rlcli.kernels import redraw


class Move(NamedTuple):
    state: int
    action: int
    reward: float
    after: int | None
    """None where the episode terminated."""
    legal: Any
    """From a state to its actions."""
    next_action: Any
    """From the table to the action taken next, or drawn at a time-out."""
    time: int
    draw: float


def greatest(q, move, keys):
    return 0 if move.after is None else q[move.after, move.legal(move.after)].max()


def sampled(q, move, keys):
    return 0 if move.after is None else q[move.after, move.next_action(q)]


def expected(q, move, keys):
    if move.after is None:
        return 0
    values = q[move.after, move.legal(move.after)]
    if keys.temperature:
        return np.average(values, weights=np.exp(values / keys.temperature))
    is_best = values == values.max()
    return values @ (keys.epsilon / len(values) + (1 - keys.epsilon) * is_best / is_best.sum())


def nudge(q, pair, target, keys, counts):
    counts[pair] += 1
    q[pair] += (1 / counts[pair] if keys.sample_average else keys.alpha) * (target - q[pair])


def n_step(ahead, q, episodes, keys):
    """With `greatest`, tree backup of the greedy policy that breaks ties as play did."""

    def backed_up(moves):
        move, *rest = moves
        is_cut = ahead is greatest and rest and sampled(q, move, keys) < greatest(q, move, keys)
        later = backed_up(rest) if rest and not is_cut else ahead(q, move, keys)
        return move.reward + keys.gamma * later

    counts = Counter()
    for moves in episodes:
        for now in range(len(moves)):
            moves[now] = settled(moves[now], q)
            first = now - keys.n_step + 1
            for start in range(first, len(moves) if now == len(moves) - 1 else first + 1):
                if start >= 0:
                    nudge(q, moves[start][:2], backed_up(moves[start : now + 1]), keys, counts)
            yield


def settled(move, q):
    """An action that is drawn at a time-out is drawn once."""
    action = None if move.after is None else move.next_action(q)
    return move._replace(next_action=lambda _: action)


def traced(ahead, q, episodes, keys):
    for moves in episodes:
        traces = np.zeros_like(q)
        for move in moves:
            error = move.reward + keys.gamma * ahead(q, move, keys) - q[move[:2]]
            is_cut = ahead is greatest and sampled(q, move, keys) < greatest(q, move, keys)
            traces[move[:2]] = 1 if keys.replacing_traces else traces[move[:2]] + 1
            q += keys.alpha * error * traces
            traces *= 0 if is_cut else keys.gamma * keys.trace_decay
            yield


def double_q(q, episodes, keys):
    tables, counts = [q.copy(), q.copy()], [Counter(), Counter()]
    for move in (move for moves in episodes for move in moves):
        side, share = divmod(2 * move.draw, 1)
        one, other, later = tables[int(side)], tables[1 - int(side)], 0
        if move.after is not None:
            top = greatest(one, move, keys)
            best = [action for action in move.legal(move.after) if one[move.after, action] == top]
            later = other[move.after, best[int(share * len(best))]]
        nudge(one, move[:2], move.reward + keys.gamma * later, keys, counts[int(side)])
        q[:] = (one + other) / 2
        yield


def monte_carlo(q, episodes, keys):
    counts = Counter()
    for moves in episodes:
        yield from moves[:-1]
        total = sampled(q, moves[-1], keys)
        for now, move in reversed(list(enumerate(moves))):
            total = move.reward + keys.gamma * total
            if not (keys.first_visit and move[:2] in [each[:2] for each in moves[:now]]):
                nudge(q, move[:2], total, keys, counts)
        yield


def dyna_q(q, episodes, keys):
    model, counts = {}, Counter()
    for move in (move for moves in episodes for move in moves):
        nudge(q, move[:2], move.reward + keys.gamma * greatest(q, move, keys), keys, counts)
        known = model.setdefault(move.state, {})
        for action in move.legal(move.state) if keys.kappa else ():
            known.setdefault(
                action, move._replace(action=action, reward=0, after=move.state, time=0)
            )
        known[move.action] = move
        for number in range(keys.planning_steps):
            tried = list(model.values())[int(redraw(move.draw, 2 * number) * len(model))]
            old = tried[sorted(tried)[int(redraw(move.draw, 2 * number + 1) * len(tried))]]
            reward = old.reward + keys.kappa * math.sqrt(move.time - old.time)
            nudge(q, old[:2], reward + keys.gamma * greatest(q, old, keys), keys, counts)
        yield


def prioritized_sweeping(q, episodes, keys):
    model, queue, counts = {}, {}, Counter()

    def target(pair):
        return model[pair].reward + keys.gamma * greatest(q, model[pair], keys)

    def consider(pair):
        if (priority := abs(target(pair) - q[pair])) > keys.threshold:
            queue[pair] = max(priority, queue.get(pair, 0))

    for move in (move for moves in episodes for move in moves):
        model[move[:2]] = move
        consider(move[:2])
        for _ in range(keys.planning_steps):
            if queue:
                del queue[pair := max(sorted(queue), key=queue.get)]
                nudge(q, pair, target(pair), keys, counts)
                for before in [each for each in model if model[each].after == pair[0]]:
                    consider(before)
        yield
