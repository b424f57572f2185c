"""The compiled rules of pursuit-evasion. Evaders are the first players, and pursuers the rest."""

from typing import NamedTuple

import numpy as np

from rlcli.envs.game import PLAYING, TERMINATED
from rlcli.envs.laid_out import paint
from rlcli.kernels import Array, Record, redraw, rule

MOST_IN_A_TEAM = 16
RUNNING, ESCAPED, CAUGHT = range(3)
"""A player's fate."""
CHANNELS = 5
WALLS, OPPONENTS, ALLIES, SELF, GOALS = range(CHANNELS)
SIGHT = 3
"""The compact form tells offsets apart up to this many cells."""
_BLIND = 1
_FAR = 1 << 20
_SEATS = 2 * MOST_IN_A_TEAM


class PursuitRules(NamedTuple):
    moves: Array
    distances: Array
    to_goal: Array
    floor: Array
    starts: Array
    """A cell for each evader."""
    lairs: Array
    """The cells on which pursuers may start."""
    scenery: Array
    places: Array
    """Each cell's row and column, which spares every step some divisions."""
    players: int
    step_reward: float
    goal_reward: float
    caught_reward: float


@rule
def _cell(state: Record, player: int) -> np.uint32:
    """Unsigned, so that as an index it is not checked for being negative."""
    return np.uint32(state.cells[np.uint32(player)])


@rule
def _is_taken(state: Record, players: int, cell: int) -> bool:
    taken = False
    for player in range(players):
        taken |= state.cells[player] == cell
    return taken


@rule
def _spread(rules: PursuitRules, state: Record, first: int, cells: Array, draw: float) -> None:
    """Put the players from `first` on, each on one of `cells` that no earlier player is on."""
    attempt = 0
    for player in range(first, rules.players):
        taken = True
        while taken:
            cell, attempt = cells[int(redraw(draw, attempt) * len(cells))], attempt + 1
            taken = _is_taken(state, player, cell)
        state.cells[player], state.fates[player] = cell, RUNNING


@rule
def reset(rules: PursuitRules, state: Record, draw: float) -> None:
    for evader in range(len(rules.starts)):
        state.cells[evader], state.fates[evader] = rules.starts[evader], RUNNING
    _spread(rules, state, len(rules.starts), rules.lairs, draw)


@rule
def scatter(rules: PursuitRules, state: Record, draw: float) -> None:
    """Each pursuer is on the nearest to the first evader of a few random cells. Spread evenly, they
    would seldom be close enough for anything to happen."""
    _spread(rules, state, 0, rules.floor, draw)
    cells, gaps = state.cells, rules.distances[state.cells[0]]
    for pursuer in range(len(rules.starts), rules.players):
        own = redraw(draw, _FAR + pursuer)
        for attempt in range(int(own * len(rules.floor) / 2)):
            cell = rules.floor[int(redraw(own, attempt) * len(rules.floor))]
            if gaps[cell] < gaps[cells[pursuer]] and not _is_taken(state, rules.players, cell):
                cells[pursuer] = cell


@rule
def step(rules: PursuitRules, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    cells, previous, evaders = state.cells, state.previous, len(rules.starts)
    for player in range(rules.players):
        previous[player], rewards[player] = cells[player], 0.0
        if state.fates[player] == RUNNING:
            cells[player] = rules.moves[cells[player], actions[player]]
            rewards[player] = rules.step_reward
    running = 0
    for evader in range(evaders):
        if state.fates[evader] != RUNNING:
            continue
        caught = False
        for pursuer in range(evaders, rules.players):
            swapped = cells[pursuer] == previous[evader] and previous[pursuer] == cells[evader]
            caught |= swapped or cells[pursuer] == cells[evader]
        if caught or rules.to_goal[cells[evader]] == 0:
            state.fates[evader] = CAUGHT if caught else ESCAPED
            rewards[evader] = rules.caught_reward if caught else rules.goal_reward
            for pursuer in range(evaders, rules.players):
                rewards[pursuer] -= rewards[evader]
        else:
            running += 1
    return running == 0


@rule
def standing(rules: PursuitRules, state: Record, player: int) -> int:
    return PLAYING if state.fates[player] == RUNNING else TERMINATED


@rule
def _are_opponents(rules: PursuitRules, one: int, other: int) -> bool:
    return (one < len(rules.starts)) != (other < len(rules.starts))


@rule
def script(rules: PursuitRules, state: Record, player: int, which: int, draw: float) -> int:
    """A pursuer closes on the nearest evader. An evader gets away from the nearest pursuer or,
    if blind, takes a shortest route to the goal. Ties are broken at random."""
    best, choice, ties = -_FAR, 0, 0
    for action in range(rules.moves.shape[1]):
        cell, gap = rules.moves[state.cells[player], action], _FAR
        for other in range(rules.players):
            if _are_opponents(rules, player, other) and state.fates[other] == RUNNING:
                gap = min(gap, int(rules.distances[cell, state.cells[other]]))
        merit = gap if player < len(rules.starts) else -gap
        merit = -rules.to_goal[cell] if which == _BLIND else merit
        ties = 1 if merit > best else ties + (merit == best)
        if merit >= best and redraw(draw, action) * ties < 1:
            best, choice = merit, action
    return choice


@rule
def _two_nearest(rules: PursuitRules, state: Record, player: int) -> tuple[int, int]:
    """The nearest opponents, or else allies, that are still running; the player itself if none."""
    # A rank holds the gap above the player's number, so that `min` does the work of branches
    # that no processor could predict.
    first = second = 2 * _FAR * _SEATS + player
    for other in range(rules.players):
        if other != player and state.fates[other] == RUNNING:
            gap = int(rules.distances[_cell(state, player), _cell(state, other)])
            gap += 0 if _are_opponents(rules, player, other) else _FAR
            rank = gap * _SEATS + other
            first, second = min(first, rank), min(second, max(first, rank))
    return first % _SEATS, second % _SEATS


@rule
def _offset(rules: PursuitRules, state: Record, player: int, other: int) -> tuple[int, int]:
    """Rows and columns to the other player, as far as they are told apart."""
    here, there = rules.places[_cell(state, player)], rules.places[_cell(state, other)]
    down, across = there[0] - here[0], there[1] - here[1]
    return min(max(down, -SIGHT), SIGHT), min(max(across, -SIGHT), SIGHT)


@rule
def _neighbours(rules: PursuitRules, state: Record, player: int) -> tuple[int, int, int, int]:
    first, second = _two_nearest(rules, state, player)
    return _offset(rules, state, player, first) + _offset(rules, state, player, second)


@rule
def row(rules: PursuitRules, state: Record, player: int) -> int:
    number = int(state.cells[player])
    for offset in _neighbours(rules, state, player):
        number = number * (2 * SIGHT + 1) + offset + SIGHT
    return number


@rule
def observe_compact(rules: PursuitRules, state: Record, player: int, out: Array) -> None:
    out[0] = state.cells[player]
    out[1], out[2], out[3], out[4] = _neighbours(rules, state, player)


@rule
def observe_image(rules: PursuitRules, state: Record, player: int, out: Array) -> None:
    paint(rules.scenery, out)
    for other in range(rules.players):
        if other == player or state.fates[other] == RUNNING:
            channel = OPPONENTS if _are_opponents(rules, player, other) else ALLIES
            out.flat[state.cells[other] * CHANNELS + (SELF if other == player else channel)] = 255
