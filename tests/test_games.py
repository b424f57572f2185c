import itertools
import warnings
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.sparse import csgraph
from support import experiment

import rlcli
from rlcli.envs.layout import Layout, generate_layout
from rlcli.envs.pursuit_rules import RUNNING

GAMES = [
    ("Maze", {}),
    ("Maze", {"layout": "marsh", "slip": 0.3, "observation": "image"}),
    ("Maze", {"layout": "dyna", "observation": "view", "sight": 2}),
    ("Blob", {}),
    ("Blob", {"observation": "offsets", "moving": True, "size": 4}),
    ("Blob", {"moving": True, "size": 3}),
]


def make(name, **keys):
    return gymnasium.make(f"rlcli/{name}-v0", **keys).unwrapped


def play_step(game, state, action, draw=0.5):
    actions, rewards = game.new_turn()
    actions[0] = action
    ended = game.dynamics.step(game.rules, state, actions, draw, rewards)
    return rewards[0], ended


def blob_state(game, player, food, enemy):
    states = game.new_states(1)
    states[0] = (player, food, enemy)
    return states[0]


@pytest.mark.parametrize(("name", "keys"), GAMES)
def test_gymnasium_accepts_the_game(name, keys):
    env = make(name, **keys)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
    assert env.reset(seed=0)[0] in env.observation_space


@pytest.mark.parametrize(("name", "keys"), GAMES)
def test_an_observation_leads_back_to_its_table_row(name, keys):
    game, generator = make(name, **keys).game, np.random.default_rng(0)
    state = game.new_states(1)[0]
    for _ in range(200):
        game.dynamics.scatter(game.rules, state, generator.random())
        if not play_step(game, state, generator.integers(game.actions), generator.random())[1]:
            seen = np.asarray(game.observation_of(state))
            row = game.dynamics.row(game.rules, state, 0)
            assert game.row_seen(seen) == row < game.table_rows


def test_gymnasium_defaults_are_the_config_defaults():
    assert make("Maze").game == experiment("env=maze").game
    assert make("Blob").observation_space.shape == (10, 10, 3)
    with pytest.raises(rlcli.InputError, match="Did you mean slip"):
        make("Maze", slipp=0.1)


def test_maze_moves_rewards_and_endings():
    env = make("Maze", layout="four_by_three")
    assert env.reset()[0] == 8
    walked = [env.step(action)[:3] for action in (3, 1, 0, 1, 0, 1)]
    assert walked == [(c, -0.04, False) for c in (8, 9, 9, 10, 6)] + [(7, -1, True)]
    env.reset()
    assert [env.step(action)[:3] for action in (0, 0, 1, 1, 1)][-1] == (3, 1, True)


def test_the_cap_is_a_time_out_and_not_an_ending():
    env = make("Maze", max_steps=2)
    env.reset()
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_a_slip_goes_to_each_side_alike():
    game = make("Maze", layout="..G\n.S.\n...\n", slip=0.2).game
    state, cells = game.new_states(1)[0], Counter()
    for draw in (np.arange(100) + 0.5) / 100:
        state.cell = 4
        play_step(game, state, 0, draw)
        cells[int(state.cell)] += 1
    assert cells == {1: 80, 3: 10, 5: 10}


def test_maze_defaults_follow_the_layout():
    short, long = (make("Maze", layout="XS" + "." * n + "G\n").game for n in (3, 99))
    assert (short.trap_reward, short.max_steps) == (-1, 200)
    assert (long.trap_reward, long.max_steps) == (-8, 4 * 102)


def test_the_maze_image_has_a_channel_for_each_thing():
    image, _ = make("Maze", layout="four_by_three", observation="image").reset()
    lit = [np.argwhere(image[..., channel] == 255).tolist() for channel in range(4)]
    assert lit == [[[2, 0]], [[1, 1]], [[0, 3]], [[1, 3]]]


@pytest.mark.parametrize(("size", "seed"), [(5, 0), (11, 1), (21, 2), (51, 3)])
def test_a_generated_maze_is_a_tree_over_all_its_rooms(size, seed):
    layout = generate_layout(size, seed)
    open_cells = np.flatnonzero(~layout.mask("#"))
    passages = (layout.moves[open_cells] != open_cells[:, None]).sum() // 2
    assert len(open_cells) == 2 * (size // 2) ** 2 - 1
    assert passages == len(open_cells) - 1
    assert layout.route >= 2 * (size - 3)


def test_distances_agree_with_scipys():
    layout = Layout(("S..#.", ".#G#.", "....#"))
    inside, cells = np.flatnonzero(~layout.mask("#")), np.arange(15)
    graph = np.zeros((15, 15))
    graph[cells[:, None], layout.moves] = 1
    expected = np.minimum(csgraph.shortest_path(graph, indices=inside), 2**16 - 1)
    assert np.array_equal(layout.distances()[inside], expected)
    assert (layout.route, layout.floor.tolist()) == (3, [0, 1, 2, 5, 10, 11, 12, 13])


def test_pursuits_compact_view_has_the_two_nearest_with_opponents_first():
    game = experiment("env=pursuit env.evaders=3 env.pursuers=2 env.size=7 env.head_start=1").game
    state, generator = game.new_states(1)[0], np.random.default_rng(0)
    for _ in range(200):
        cells = state.cells[:5] = generator.choice(game.plan.floor, 5)
        state.fates[:3] = generator.integers(2, size=3)
        places = np.transpose(np.divmod(cells, game.plan.width))
        for player in range(5):
            others = sorted(
                ((other < 3) == (player < 3), game.rules.distances[cells[player], cell], other)
                for other, cell in enumerate(cells)
                if other != player and state.fates[other] == RUNNING
            )
            nearest = [*(other for *_, other in others), player, player][:2]
            offsets = (places[nearest] - places[player]).clip(-3, 3).ravel()
            assert game.observation_of(state, player).tolist() == [cells[player], *offsets]


def test_a_saved_seed_will_always_give_the_same_maze():
    rows = ("#######", "#S....#", "###.#.#", "#...#.#", "#.#.#.#", "#....G#", "#######")
    assert generate_layout(7, 4, 0.3).rows == rows


def test_the_layout_seed_chooses_the_maze():
    assert len({generate_layout(11, seed).rows for seed in range(20)}) == 20


def test_blob_starts_are_uniform_over_distinct_cells():
    game = make("Blob", size=3).game
    state, count = game.new_states(1)[0], 9 * 8 * 7
    starts = set()
    for draw in (np.arange(count) + 0.5) / count:
        game.dynamics.reset(game.rules, state, draw)
        starts.add(state.item())
    assert starts == set(itertools.permutations(itertools.product(range(3), repeat=2), 3))


def test_blob_moves_and_rewards():
    game = make("Blob", observation="offsets").game
    moves = [(1, 1), (-1, -1), (-1, 1), (1, -1), (1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)]
    for action, (x, y) in enumerate(moves):
        state = blob_state(game, (5, 5), (6, 6), (4, 4))
        assert play_step(game, state, action) == {0: (25, True), 1: (-300, True)}.get(
            action, (-1, False)
        )
        assert game.observation_of(state).tolist() == [x - 1, y - 1, x + 1, y + 1]
    state = blob_state(game, (0, 9), (6, 6), (4, 4))
    play_step(game, state, 0)
    assert state.player.item() == (1, 9)


def test_blob_colours():
    game = make("Blob").game
    image = game.observation_of(blob_state(game, (1, 2), (3, 4), (9, 0)))
    lit = {tuple(at): image[tuple(at)].tolist() for at in np.argwhere(image.any(2))}
    assert lit == {(1, 2): [255, 175, 0], (3, 4): [0, 255, 0], (9, 0): [0, 0, 255]}


def test_moving_pieces_take_every_pair_of_moves():
    game, seen = make("Blob", moving=True).game, set()
    for draw in (np.arange(81) + 0.5) / 81:
        state = blob_state(game, (0, 0), (4, 4), (7, 7))
        play_step(game, state, 8, draw)
        seen.add(state.food.item() + state.enemy.item())
    assert seen == set(itertools.product((3, 4, 5), (3, 4, 5), (6, 7, 8), (6, 7, 8)))
