import itertools
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import threadpoolctl
import torch
from rlcli.agents.dqn.network import Network
from rlcli.agents.dqn.recording import Recorded
from rlcli.agents.dqn.replay import Batch
from rlcli.agents.dqn.update import Population, action_gap, first_state, learning_target
from rlcli.runner.remembering import remembering
from support import (
    Counter,
    drawn,
    experiment,
    learner_for,
    run_to_the_limit,
    same_weights,
    train_together,
    transitions,
)
from torch.nn import functional

SMALL = "agent=dqn agent.hidden=[8] agent.batch_size=8 agent.learning_starts=0"
NETWORKS = {
    "index": "env=maze",
    "every_index": "env=maze env.size=5 agent.batch_size=32",
    "one_hot": "env=blob env.observation=offsets",
    "scaled": "env=blob env.observation=offsets agent.one_hot=false",
    "centred": "env=blob env.size=4",
    "cnn": "env=blob env.size=5 agent.network=cnn agent.centre=false agent.channels=[4,6]",
    "dueling": "env=pong agent.dueling=true agent.double=true agent.gradient_clip=1",
    "lstm": "env=maze agent.network=lstm agent.sequence=3 agent.memory=5",
    "conv_lstm": "env=maze env.observation=view agent.network=conv_lstm agent.sequence=3 "
    "agent.channels=[3] agent.memory=2",
    "module": "env=blob agent.network=module agent.centre=false",
}
SWITCHES = "agent.double=true agent.dueling=true agent.n_step=3 agent.gradient_clip=0.1 "
SWITCHES += "agent.advantage=0.5 agent.target_rate=0.5 agent.target_every=100"
networks = pytest.mark.parametrize("network", NETWORKS)


def batch_of(observations, actions, rewards, discounts):
    ahead = torch.arange(actions.shape[1], device=actions.device).expand_as(actions)
    ahead = ahead + observations.shape[1] - actions.shape[1]
    return Batch(observations, actions, ahead, rewards, discounts, torch.ones_like(rewards))


@np.errstate(over="ignore")
def random_observations(game, *shape):
    seen, state = game.new_observations(*shape), game.new_states(1)[0]
    draws = np.random.default_rng(0).random(shape)
    for place in np.ndindex(shape):
        game.dynamics.scatter(game.rules, state, draws[place])
        game.dynamics.observe(game.rules, state, 0, seen[place])
    return torch.from_numpy(seen)


def networks_for(made, members, device="cpu"):
    network = made.agent.build_network(made.game, members, device)
    return network, network.first_layers(range(members))


def member_of(layers, member):
    return {name: part[[member]] for name, part in layers.items()}


def joined(layers):
    return torch.cat([part.flatten(1) for part in layers.values()], 1)


def population_of(made, network, weights):
    return Population(network, first_state(weights), made.agent)


def test_the_targets_by_hand():
    actions, rewards, discounts = torch.tensor([[0, 0]]), [[1.0, 2.0]], [[0.5, 0.0]]
    batch = batch_of(torch.zeros(1, 4), actions, torch.tensor(rewards), torch.tensor(discounts))
    before = torch.tensor([[[3.0, 7.0], [20.0, 10.0]]])
    after, online = torch.tensor([[[20.0, 10.0], [1e3, 2e3]]]), torch.tensor([[[-7.0, 99], [0, 1]]])
    assert learning_target(batch, after, None).tolist() == [[1 + 0.5 * 20, 2]]
    assert learning_target(batch, after, online).tolist() == [[1 + 0.5 * 10, 2]]
    assert action_gap(batch, before, 9).tolist() == [[4, 0]]
    assert action_gap(batch, before, 1).tolist() == [[1, 0]]


@pytest.mark.parametrize(("settings", "reward"), [("", 3), ("agent.reward_clip=2", 2)])
def test_rewards_are_scaled_then_clipped_for_learning_only(settings, reward):
    made = experiment(
        f"{SMALL} agent.num_envs=1 limit=8 eval.every=0 agent.exploring_starts=0 "
        f"agent.reward_scale=3 {settings}",
        Counter(top=0, cap=4),
    )
    assert drawn(run_to_the_limit(learner_for(made))).rewards.unique().tolist() == [reward]
    (outcome,) = train_together(made)
    assert outcome.score.mean == outcome.metrics[0].train_return_mean == 4


@pytest.mark.parametrize("copies", [1, 3, 10, 64])
def test_updates_and_target_copies_keep_their_own_periods(copies, monkeypatch):
    periods = "agent.steps_per_update=4 agent.target_every=7"
    learner = learner_for(experiment(f"{SMALL} {periods} agent.num_envs={copies} limit=30"))
    events = []
    monkeypatch.setattr(learner.trainees[0], "update", lambda _: events.append("update"))
    monkeypatch.setattr(
        learner.trainees[0].population, "copy_target", lambda: events.append("copy")
    )
    run_to_the_limit(learner)
    due = [(step, 0, "update") for step in range(4, 31, 4)] + [
        (s, 1, "copy") for s in (7, 14, 21, 28)
    ]
    assert events == [event for *_, event in sorted(due)]


def test_exploring_starts_cover_the_maze_and_stay_out_of_the_training_return():
    settings = f"{SMALL} agent.batch_size=2000 limit=6400 agent.exploring_steps=1 eval.every=0"
    aided, plain = (experiment(f"{settings} agent.exploring_starts={share}") for share in (1, 0))
    seen = sorted({each[0][0] for each in transitions(run_to_the_limit(learner_for(aided)))})
    assert seen == aided.game.plan.floor.tolist()
    assert train_together(aided)[0].metrics[0].train_return_mean is None
    assert np.unique(learner_for(plain).arena.sights.seen).tolist() == [plain.game.plan.start]


@networks
def test_a_population_is_its_members_side_by_side(network):
    made = experiment(f"{SMALL} {NETWORKS[network]}")
    (together, weights), (alone, _) = networks_for(made, 3), networks_for(made, 1)
    seen = random_observations(made.game, 3, 6)
    q = together(weights, seen, 3)
    for member in range(3):
        own = alone(member_of(weights, member), seen[[member]], 3)
        torch.testing.assert_close(q[[member]], own)


def test_the_cnn_is_an_ordinary_one():
    made = experiment(f"{SMALL} {NETWORKS['cnn']}")
    (network, weights), seen = networks_for(made, 1), random_observations(made.game, 1, 5)
    w1, b1, w2, b2, w3, b3, w4, b4 = (part[0] for part in weights.values())
    x = functional.conv2d(seen[0].permute(0, 3, 1, 2) / 255, w1, b1, padding=1).relu()
    x = functional.conv2d(x, w2, b2, stride=2, padding=1).relu().permute(0, 2, 3, 1).flatten(1)
    torch.testing.assert_close(network(weights, seen)[0], (x @ w3 + b3).relu() @ w4 + b4)


def test_a_centred_network_sees_only_where_things_are_from_the_player():
    made = experiment(f"{SMALL} env=blob")
    (network, weights), game = networks_for(made, 1), made.game
    states, seen = game.new_states(3), game.new_observations(1, 3)
    states[:] = [((1, 2), (0, 0), (3, 2)), ((7, 9), (6, 7), (9, 9)), ((7, 9), (6, 7), (9, 8))]
    for state, out in zip(states, seen[0], strict=True):
        game.dynamics.observe(game.rules, state, 0, out)
    here, shifted, other = network(weights, torch.from_numpy(seen))[0]
    torch.testing.assert_close(here, shifted)
    assert not torch.allclose(here, other)


def test_each_member_takes_adams_steps_at_its_own_rate():
    made = experiment(f"{SMALL} {NETWORKS['scaled']}")
    (network, weights), (alone, _) = networks_for(made, 2), networks_for(made, 1)
    firsts, rates = [member_of(weights, member) for member in range(2)], [0.01, 0.0001]
    actions, rewards = torch.arange(16).reshape(2, 8) % 9, torch.linspace(-1, 1, 16).reshape(2, 8)
    batch = batch_of(
        random_observations(made.game, 2, 16), actions, rewards, torch.full((2, 8), 0.9)
    )
    population = population_of(made, network, weights)
    for _ in range(20):
        population.update(batch, torch.tensor(rates))
    for member, (first, rate) in enumerate(zip(firsts, rates, strict=True)):
        own = {name: part.clone().requires_grad_() for name, part in first.items()}
        seen = batch.observations[[member]]
        target = rewards[member] + 0.9 * alone(first, seen[:, 8:])[0].amax(1)
        adam = torch.optim.Adam(own.values(), rate)
        for _ in range(20):
            adam.zero_grad()
            q = alone(own, seen[:, :8])[0, range(8), actions[member]]
            functional.mse_loss(q, target).backward()
            adam.step()
        moved = (joined(own) - joined(first)).norm()
        assert (joined(own) - joined(weights)[member]).norm() < 0.01 * moved


def test_members_keep_their_own_settings_in_a_block():
    shared = f"{SMALL} agent.num_envs=4 agent.steps_per_update=2 agent.target_every=9"
    made = [
        experiment(f"{shared} {own}")
        for own in (
            "limit=203 seed=1 agent.alpha=0.003 agent.gamma=0.5 policy.epsilon=0.9",
            "limit=101 seed=2 agent.alpha=0.0001 agent.gamma=0.99 policy.epsilon=0.1",
            "limit=50 seed=1 agent.alpha=0.001 agent.gamma=0.9 policy.epsilon=0.5",
        )
    ]
    together = train_together(*made)
    assert [(each.steps, each.updates) for each in together] == [(203, 101), (101, 50), (50, 25)]
    for outcome, each in zip(together[::2], made[::2], strict=True):
        (alone,) = train_together(each)
        assert (alone.steps, alone.updates) == (outcome.steps, outcome.updates)
        assert outcome.metrics[-1].exploration == each.policy.epsilon
        for name, part in alone.weights.items():
            np.testing.assert_allclose(outcome.weights[name], part, atol=1e-5)


def test_stopping_one_member_leaves_the_others_to_train_on():
    made = [
        experiment(f"{SMALL} limit=1280 seed={seed} agent.gamma=0.{seed + 5}") for seed in range(3)
    ]
    whole, cut = run_to_the_limit(learner_for(*made)), learner_for(*made)
    while cut.members["steps"][0] < 640:
        cut.advance(640)
    stopped_at, cut.members["limit"][0] = cut.weights(0), 640
    run_to_the_limit(cut)
    assert cut.members["steps"].tolist() == [640, 1280, 1280]
    assert len(cut.trainees[0].population.state.updates) == 2
    assert same_weights(cut.weights(0), stopped_at)
    for member in (1, 2):
        for name, part in whole.weights(member).items():
            np.testing.assert_allclose(cut.weights(member)[name], part, atol=1e-5)


def test_one_member_diverging_leaves_the_others_as_they_were():
    shared = f"{SMALL} limit=2000 agent.loss=squared"
    sound, calm, wild = (experiment(f"{shared} agent.alpha={a}") for a in (0.001, 0.002, 1e30))
    (beside_wild, diverged), (beside_calm, _) = (
        train_together(sound, wild),
        train_together(sound, calm),
    )
    assert "diverged" in diverged.failure
    assert beside_wild.score == beside_calm.score
    assert beside_wild.metrics == beside_calm.metrics


@networks
def test_an_update_keeps_to_its_device_and_never_reads_a_value(network):
    # Tensors on the meta device hold no data, and cannot be mixed with the CPU's.
    made = experiment(
        f"{SMALL} {NETWORKS[network]} agent.advantage=0.5 agent.priority=0.5 agent.batch_size=8"
    )
    population = population_of(made, *networks_for(made, 2, "meta"))
    seen, ones = (
        random_observations(made.game, 2, 32 if "lstm" in network else 48).to("meta"),
        torch.ones((2, 24), device="meta"),
    )
    population.update(batch_of(seen, ones.long(), ones, ones), ones[:, 0])
    assert joined(population.state.weights).is_meta


def test_the_clock_changes_no_metric(monkeypatch):
    made = experiment(f"{SMALL} limit=6400 eval.every=3200")
    (unhurried,) = train_together(made)
    monkeypatch.setattr("time.monotonic", itertools.count(step=0.03).__next__)
    assert train_together(made)[0].metrics == unhurried.metrics


def test_a_learner_is_freed_without_the_cycle_collector():
    learner = run_to_the_limit(learner_for(experiment(f"{SMALL} limit=200")))
    replay = weakref.ref(learner.frames)
    del learner
    assert replay() is None


def test_training_leaves_the_libraries_settings_alone():
    torch.set_num_threads(2)
    before = threadpoolctl.threadpool_info()
    train_together(experiment(f"{SMALL} limit=200"))
    assert torch.get_num_threads() == 2
    assert all(pool in threadpoolctl.threadpool_info() for pool in before)
    assert sys.float_info.min / 2 > 0


@pytest.mark.parametrize("network", [name for name in NETWORKS if name != "module"])
@pytest.mark.parametrize("switches", ["", SWITCHES])
def test_repeating_a_recording_gives_what_pytorch_gives(network, switches, monkeypatch):
    shared = f"{SMALL} {NETWORKS[network]} {switches} policy.epsilon=1 agent.steps_per_update=32"
    block = [experiment(f"{shared} seed={limit} limit={limit}") for limit in (640, 960)]
    untrained, recorded = learner_for(*block), run_to_the_limit(learner_for(*block))
    monkeypatch.setattr(Network, "is_fixed", False)
    plain = run_to_the_limit(learner_for(*block))
    for member in range(2):
        first, ours, theirs = (
            np.concatenate([part.ravel() for part in learner.weights(member).values()])
            for learner in (untrained, recorded, plain)
        )
        assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs - first)
    for ours, theirs in zip(recorded.arena.lineup.values, plain.arena.lineup.values, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("network", [name for name in NETWORKS if name != "module"])
def test_recording_afresh_changes_no_bit(network):
    shared = f"{SMALL} {NETWORKS[network]} {SWITCHES} agent.priority=0.5 agent.steps_per_update=64"
    made = experiment(f"{shared} limit=256")
    whole, broken = run_to_the_limit(learner_for(made)), learner_for(made)
    for until in range(64, 257, 64):
        broken.restore(broken.state(), [])
        broken.advance(until)
    assert same_weights(broken.weights(0), whole.weights(0))


def test_a_recording_holds_no_tensor_that_its_work_is_done_with():
    given, held = torch.zeros(100), []

    def work():
        x, made = given, []
        for _ in range(10):
            x = x + 1
            made.append(weakref.ref(x.untyped_storage()))
        held.append(sum(each() is not None for each in made))
        return x

    recorded = Recorded(work)
    assert recorded().unique().tolist() == [10]
    given.fill_(5)
    assert recorded().unique().tolist() == [15]
    assert held == [1]


@pytest.mark.parametrize("network", ["lstm", "conv_lstm"])
def test_a_sequence_gives_what_acting_step_by_step_gives(network):
    made = experiment(f"{SMALL} {NETWORKS[network]}")
    (network, weights), seen = networks_for(made, 2), random_observations(made.game, 2, 4, 3)
    layers, memory, stepwise = weights, torch.zeros(2, 3, network.memory_size), []
    for step in range(4):
        q, memory = network.act(layers, seen[:, step], memory)
        stepwise.append(q)
    torch.testing.assert_close(network(layers, seen.flatten(1, 2), 4), torch.cat(stepwise, 1))
    assert not torch.allclose(stepwise[-1], network(layers, seen[:, -1]))


def test_the_lstm_is_pytorchs():
    made = experiment(f"{SMALL} {NETWORKS['scaled']} agent.network=lstm agent.memory=5")
    (network, weights), seen = networks_for(made, 1), random_observations(made.game, 1, 4, 3)
    own = {name: part[0] for name, part in weights.items()}
    lstm = torch.nn.LSTM(8, 5)

    def reordered(part):
        forget, admit, emit, candidate = part.chunk(4)
        return torch.cat([admit, forget, candidate, emit])

    lstm.load_state_dict(
        {
            "weight_ih_l0": reordered(own["gates.weight"].T),
            "bias_ih_l0": reordered(own["gates.bias"]),
            "weight_hh_l0": reordered(own["recurrent.weight"].T),
            "bias_hh_l0": torch.zeros(20),
        }
    )
    x = (seen[0] * (4 / 9) @ own["dense0.weight"] + own["dense0.bias"]).relu()
    expected = lstm(x)[0] @ own["dense1.weight"] + own["dense1.bias"]
    q = network(weights, seen.flatten(1, 2), 4)
    torch.testing.assert_close(q[0], expected.flatten(0, 1))


def test_looking_rows_up_is_the_product_with_one_hot_inputs():
    made = experiment(f"{SMALL} {NETWORKS['one_hot']}")
    (network, weights), seen = networks_for(made, 2), random_observations(made.game, 2, 5)
    w1, b1, w2, b2 = weights.values()
    inputs = functional.one_hot(seen + 9, 19).flatten(2) * 19**0.5
    expected = (inputs @ w1 + b1[:, None]).relu() @ w2 + b2[:, None]
    torch.testing.assert_close(network(weights, seen), expected)


def test_a_batch_larger_than_the_maze_gives_what_its_samples_give_one_by_one():
    made = experiment(f"{SMALL} env.size=5")
    (network, weights), seen = networks_for(made, 2), random_observations(made.game, 2, 40)
    leaves = [part.requires_grad_() for part in weights.values()]
    whole = network(weights, seen)
    singly = torch.cat([network(weights, each) for each in seen.split(1, 1)], 1)
    torch.testing.assert_close(whole, singly)
    gradients = (torch.autograd.grad(q.square().sum(), leaves) for q in (whole, singly))
    torch.testing.assert_close(*gradients)


def test_dueling_heads_add_the_value_to_centred_advantages():
    made = experiment(f"{SMALL} env=maze agent.dueling=true")
    network, weights = networks_for(made, 1)
    layers = {name: part.zero_() for name, part in weights.items()}
    layers["dense1.bias"][0] = torch.tensor([1.0, 2, 3, 6, 100])
    assert network(layers, torch.tensor([[[12]]])).tolist() == [[[98, 99, 100, 103]]]


@pytest.mark.parametrize(("rate", "expected"), [(1, 8), (0.25, 2)])
def test_a_target_copy_is_hard_or_soft(rate, expected):
    made = experiment(f"{SMALL} agent.target_rate={rate}")
    network, weights = networks_for(made, 1)
    population = population_of(made, network, {n: part.zero_() for n, part in weights.items()})
    for part in weights.values():
        part.fill_(8)
    population.copy_target()
    assert joined(population.state.target).unique().tolist() == [expected]


def test_each_members_gradient_is_clipped_by_its_own_length():
    rewards = torch.tensor([[1e3], [0.0]]).expand(2, 8)

    def lengths(clip):
        made = experiment(f"{SMALL} {NETWORKS['scaled']} agent.gradient_clip={clip}")
        population = population_of(made, *networks_for(made, 2))
        seen, zeros = random_observations(made.game, 2, 16), torch.zeros(2, 8)
        population.update(batch_of(seen, zeros.long(), rewards, zeros), zeros[:, 0])
        return (joined(population.state.mean).norm(dim=1) / 0.1 / 8).tolist()

    large, small = lengths("null")
    assert small < 5 < large
    assert lengths(5) == pytest.approx([5, small], rel=1e-4)


def test_a_machine_without_a_compiler_trains_all_the_same(monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("No working C++ compiler found")

    monkeypatch.setattr("torch._inductor.compile", broken)
    asked, eager = (experiment(f"{SMALL} limit=300 agent.compile={on}") for on in (True, False))
    with pytest.warns(UserWarning, match="No working C"):
        (outcome,) = train_together(asked)
    assert same_weights(outcome.weights, train_together(eager)[0].weights)


@pytest.mark.smoke
def test_a_compiled_update_agrees_with_the_eager_one():
    shared = f"{SMALL} {NETWORKS['one_hot']} policy.epsilon=1 agent.double=true agent.frames=2"
    blocks = (
        [experiment(f"{shared} agent.compile={on} limit={limit}") for limit in (3000, 2000)]
        for on in (True, False)
    )
    fused, eager = (run_to_the_limit(learner_for(*block)) for block in blocks)
    for name, part in eager.weights(0).items():
        np.testing.assert_allclose(fused.weights(0)[name], part, atol=1e-4)
    assert not same_weights(fused.weights(0), eager.weights(0))


def test_dropout_repeats_and_leaves_pytorchs_generator_alone():
    made, before = experiment(f"{SMALL} {NETWORKS['module']} limit=128"), torch.get_rng_state()
    first = run_to_the_limit(learner_for(made)).weights(0)
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(5)
    assert same_weights(run_to_the_limit(learner_for(made)).weights(0), first)
    assert [part.shape for part in first.values()][::2] == [
        (256, 3, 3, 3),
        (256, 256, 3, 3),
        (64, 256),
        (9, 64),
    ]


@pytest.mark.parametrize(("network", "solves"), [("mlp", False), ("lstm", True)])
def test_only_a_memory_tells_two_corridors_apart(network, solves):
    task = "agent=dqn env.layout=hairpin env.observation=view env.max_steps=40"
    (outcome,) = train_together(experiment(f"{task} agent.network={network} limit=30000"))
    assert outcome.score.stats["goal_rate"] == solves


def test_an_evaluation_asks_about_an_observation_once_and_gets_the_networks_values():
    made = experiment(f"{SMALL} {NETWORKS['one_hot']}")
    weights = made.agent.architecture(made.game).first_weights(0)
    network, asked = made.agent.q_function(made.game, weights, "cpu"), []

    def reader(observations, memory):
        asked.extend(observations.tolist())
        return network(observations, memory)

    reader.memory_size = 0
    remembered, seen = remembering(made.game, reader), random_observations(made.game, 9).numpy()
    for batch in (seen[:4], seen[2:], seen[::-1].copy()):
        memory = np.zeros((len(batch), 0), np.float32)
        values = remembered(batch, memory)[0]
        np.testing.assert_allclose(values, network(batch, memory)[0], atol=1e-6)
    assert asked == seen.tolist()


def test_an_evaluation_remembers_nothing_where_actions_would_make_the_table_too_large():
    game = SimpleNamespace(digits=(1000, 1000), table_rows=10**6, actions=4096)
    reader = SimpleNamespace(memory_size=0)
    assert remembering(game, reader) is reader
