"""The tabular rules against plain Python, on a game with turns, masks, chance and time-outs."""

from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

import numpy as np
import plain_rules as plain
import pytest
from gymnasium import spaces
from interpreter import interpreted
from support import advance_to, experiment, learner_for, run_to_the_limit, same_weights

from rlcli.core import table_learner
from rlcli.core.collector import CHOICE, draw_for
from rlcli.core.table_loop import TURN
from rlcli.core.tiles import tiling_of
from rlcli.envs.game import PLAYING, WAITING, Dynamics, Game
from rlcli.envs.sides import LEARN, Side
from rlcli.errors import InputError
from rlcli.kernels import redraw, rule
from rlcli.policies.epsilon_greedy import choose_epsilon_greedy

CELLS, ACTIONS, CAP, EPSILON = 5, 3, 9, 0.4
KEYS = (
    "limit=400 agent.alpha=0.3 agent.alpha_decay=0 agent.gamma=0.9 agent.initial_q=0.5 "
    "policy.schedule=constant"
)


@rule
def _reset(players, state, draw):
    state.cell, state.mover = int(draw * CELLS), 0


@rule
def _step(players, state, actions, draw, rewards):
    action = actions[state.mover]
    for player in range(players):
        rewards[player] = redraw(draw, player) + action - state.cell / 2
    state.cell = (state.cell + action + (draw < 0.3)) % CELLS
    state.mover = (state.mover + (draw < 0.7)) % players  # a player may have two turns in a row
    return draw > 0.9


@rule
def _observe(players, state, player, out):
    out[0] = state.cell


@rule
def _row(players, state, player):
    return state.cell


@rule
def _standing(players, state, player):
    return PLAYING if player == state.mover else WAITING


@rule
def _mask(players, state, player, out):
    for action in range(ACTIONS):
        out[action] = action != state.cell


def legal_in(cell):
    return [action for action in range(ACTIONS) if action != cell]


@dataclass(frozen=True)
class Relay(Game):
    """Players take turns to move one counter round a ring. Each move pays them all."""

    count: int

    action_names, horizon = ("0", "1", "2"), CAP
    state_type = np.dtype([("cell", np.int64), ("mover", np.int64)])
    dynamics = Dynamics(_reset, _reset, _step, _observe, _row, standing=_standing, mask=_mask)
    observation_space = spaces.Discrete(CELLS)
    rules = property(lambda self: self.count)
    sides = property(lambda self: (Side("all", ("a", "b")[: self.count], LEARN, shares=False),))


@dataclass(frozen=True)
class Recorded(Relay):
    episodes: list = field(default_factory=list, compare=False)

    @property
    def dynamics(self):
        def reset(players, state, draw):
            self.episodes.append([])
            _reset(players, state, draw)

        def step(players, state, actions, draw, rewards):
            made = SimpleNamespace(time=sum(map(len, self.episodes)), mover=state.mover)
            made.cell, made.action = int(state.cell), int(actions[state.mover])
            made.ends = _step(players, state, actions, draw, rewards)
            made.rewards, made.after = rewards.copy(), int(state.cell)
            self.episodes[-1].append(made)
            return made.ends

        return Relay.dynamics._replace(reset=reset, step=step)


def moves_of(steps, player, players, key):
    """From each of its turns to its next, or to the end."""
    turns = [number for number, step in enumerate(steps) if step.mover == player]
    for begin, end in zip(turns, [*turns[1:], len(steps)], strict=False):
        first, last = steps[begin], steps[end - 1]

        def next_action(q, end=end, last=last):
            if end < len(steps):
                return steps[end].action
            legal, draw = (
                legal_in(last.after),
                draw_for(key, last.time, CHOICE, 2 * players + player),
            )
            return legal[choose_epsilon_greedy(q[last.after, legal], EPSILON, draw)]

        reward = sum(step.rewards[player] for step in steps[begin:end])
        after = None if last.ends else last.after
        draw = draw_for(key, last.time, CHOICE, players + player)
        yield plain.Move(
            first.cell, first.action, reward, after, legal_in, next_action, last.time, draw
        )


AHEAD = {"tabular": plain.greatest, "sarsa": plain.sampled, "expected_sarsa": plain.expected}
CASES = {
    **{
        f"agent={agent} {more}": partial(plain.traced if "trace" in more else plain.n_step, ahead)
        for agent, ahead in AHEAD.items()
        for more in (
            "",
            "agent.sample_average=true",
            "agent.n_step=3",
            "agent.n_step=50",
            "agent.trace_decay=0.8",
            "agent.trace_decay=1 agent.replacing_traces=false",
        )
    },
    "agent=expected_sarsa policy=boltzmann": partial(plain.n_step, plain.expected),
    "agent=double_q": plain.double_q,
    "agent=double_q agent.sample_average=true": plain.double_q,
    "agent=monte_carlo agent.sample_average=true agent.first_visit=true": plain.monte_carlo,
    "agent=monte_carlo agent.sample_average=false agent.first_visit=false": plain.monte_carlo,
    "agent=dyna_q": plain.dyna_q,
    "agent=dyna_q agent.kappa=0.1": plain.dyna_q,
    "agent=prioritized_sweeping agent.threshold=0.2": plain.prioritized_sweeping,
}


def made_for(case, game):
    level = "temperature=0.7" if "boltzmann" in case else f"epsilon={EPSILON}"
    return experiment(f"{KEYS} {case} policy.{level}", game)


@pytest.mark.parametrize("players", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_each_rule_matches_plain_python_update_for_update(case, players, monkeypatch):
    made, seen = made_for(f"{case} episodes=25", game := Recorded(players)), [[], []]

    def watched(dynamics, choose, width, count, learn, *rest):
        def noting(keys, table, memory, step):
            learn(keys, table, memory, step)
            seen[step.player].append(table.q.copy())

        return build(dynamics, choose, width, count, noting, *rest)

    with interpreted(), monkeypatch.context() as patch:
        build = table_learner.learning_kernel
        patch.setattr(table_learner, "learning_kernel", watched)
        key = run_to_the_limit(learner_for(made)).progress[0]["key"]
        keys = SimpleNamespace(**{"temperature": 0} | vars(made.agent) | vars(made.policy))
        assert {steps[-1].ends for steps in game.episodes[:-1]} == {True, False}
        for player in range(players):
            episodes = [list(moves_of(steps, player, players, key)) for steps in game.episodes]
            q = np.full((CELLS, ACTIONS), 0.5)
            tables = [q.copy() for _ in CASES[case](q, list(filter(None, episodes)), keys)]
            assert len(tables) > 50
            np.testing.assert_allclose(seen[player], tables, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_a_checkpoint_holds_the_open_turns_and_each_rules_memory(case):
    with interpreted():
        made = made_for(case, Relay(2))
        whole, resumed = learner_for(made), learner_for(made)
        resumed.restore(advance_to(whole, 37).state(), ())
        assert same_weights(advance_to(whole, 70).state(), advance_to(resumed, 70).state())


@pytest.mark.parametrize(
    ("case", "name", "place"),
    [
        ("agent=sarsa", "turns", TURN.fields["row"][1]),
        ("agent=sarsa", "turns", TURN.fields["action"][1]),
        ("agent=monte_carlo", "turns", TURN.fields["count"][1]),
        ("agent=monte_carlo", "table/memory/visits", 0),
        ("agent.n_step=3", "table/memory/steps", 16),
        ("agent.trace_decay=0.5", "table/memory/lists", 0),
        ("agent=dyna_q", "table/memory/model/outcomes", 16),
        ("agent=dyna_q", "table/memory/length", 0),
        ("agent=prioritized_sweeping", "table/memory/predecessors/first", 0),
        ("agent=prioritized_sweeping", "table/memory/queue", -1),
    ],
)
def test_a_checkpoint_with_a_stray_index_is_refused(case, name, place):
    with interpreted():
        learner = advance_to(learner_for(made_for(case, Relay(1))), 37)
        state = {key: part.copy() for key, part in learner.state().items()}
        state[name].flat[place] = 99
        with pytest.raises(ValueError, match="out of range"):
            learner.restore(state, ())


CAR = "env=mountain_car env.bins=4 agent.tilings=4 limit=300 agent.alpha=0.5 agent.alpha_decay=0"


def test_compiled_code_takes_turns_as_python_does():
    made = made_for("agent=sarsa agent.n_step=3", Relay(2))
    with interpreted():
        weights = run_to_the_limit(learner_for(made)).weights()
    for name, table in run_to_the_limit(learner_for(made)).weights().items():
        assert len(np.unique(table)) > 10
        np.testing.assert_allclose(table, weights[name], rtol=1e-12)


def test_tiles_are_displaced_grids_as_wide_as_the_bins():
    game = experiment(CAR).game
    points = np.random.default_rng(0).random((200, 2))
    seen = np.array([game.encode(point) for point in points * (1.7, 0.14) - (1.2, 0.07)], int)
    tiles = tiling_of(game, 4).parts[[0, 1], seen].sum(1)
    for tiling in range(4):
        cells = np.floor(4 * points + np.array([1, 3]) * tiling % 4 / 4)
        assert (tiles[:, tiling] == 25 * tiling + cells @ (5, 1)).all()


def test_tiles_share_a_step_and_add_up_to_a_value():
    made = experiment(f"{CAR} agent.initial_q=2 agent.gamma=0.5 policy=greedy")
    with interpreted():
        weights = advance_to(learner_for(made), 1).weights()
    assert sorted(weights["q"].flat)[:5] == [0.25] * 4 + [0.5]  # the target is −1 + 0.5 × 2
    q = made.agent.q_function(made.game, weights, "cpu")
    assert set(q.flat) == {1, 1.25, 1.5, 1.75, 2}


def test_tiles_of_an_outside_environment_are_read_alike_in_training_and_evaluation():
    made = experiment("env=gym env.id=CartPole-v1 env.bins=4 agent.tilings=4 agent=sarsa")
    with interpreted():
        learner = advance_to(learner_for(made), 200)
        table = learner.weights()["q"].copy()
        game, mail = made.game, learner._copies.rules
        row = game.dynamics.row(mail, SimpleNamespace(copy=0), 0)
        advance_to(learner, 201)
    network = made.agent.q_function(game, {"q": table}, "cpu")
    values = network(np.array([np.unravel_index(row, game.digits)]), np.zeros((1, 0)))[0]
    assert values.any()
    np.testing.assert_allclose(values, learner._collector.values[0])


def test_ucb_tries_each_legal_action_and_then_follows_its_bound():
    made = experiment("limit=300 policy=ucb policy.c=1.5 agent.alpha=0.3", game := Recorded(1))
    counts = np.zeros((CELLS, ACTIONS))
    with interpreted(), np.errstate(divide="ignore"):
        learner = learner_for(made)
        for time in range(300):
            q = learner.weights()["q"].copy()
            advance_to(learner, time + 1)
            step = [step for steps in game.episodes for step in steps][-1]
            n = counts[step.cell]
            bounds = np.where(n, q[step.cell] + 1.5 * np.sqrt(np.log(n.sum() + 1) / n), np.inf)
            assert bounds[step.action] == pytest.approx(bounds[legal_in(step.cell)].max())
            n[step.action] += 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("agent.n_step=2 agent.trace_decay=0.5", "Use one"),
        ("agent.sample_average=true agent.trace_decay=0.5", "sample_average=false"),
        ("agent.tilings=4", "continuous observations"),
        (f"{CAR} agent=dyna_q", "must be 1"),
        (f"{CAR} agent=monte_carlo agent.first_visit=true", "first_visit=false"),
        ("agent=dqn policy=ucb", "needs a table"),
        ("env=changing_maze env.layout=dyna", "only in their walls"),
    ],
)
def test_keys_that_cannot_go_together_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        experiment(overrides)
