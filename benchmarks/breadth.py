"""A short run of every game, learner, policy, network and switch, to find the slow corners.

    python benchmarks/breadth.py

Each row is `rlcli.train` on one core, after a run that fills the caches. `outside` is the share of
the call that is not training: composing, the final evaluation, the yardstick and writing.
"""

import tempfile
import time

import rlcli

POLICIES = ("greedy", "epsilon_greedy", "boltzmann")
GAMES = (
    "env=maze env.size=31",
    "env=maze env.size=201 env.slip=0.1",
    "env=blob",
    "env=pong",
    "env=pursuit",
    "env=gym env.id=Taxi-v4",
)
CASES = [f"{game} policy={policy} limit=1e7" for game in GAMES for policy in POLICIES]
CASES += [
    "env=gym env.id=Blackjack-v1 limit=3e4",
    "env=gym env.id=CartPole-v1 env.bins=6 limit=3e4",
]
CASES += [f"agent=dqn {game} limit=3e4" for game in GAMES]
CASES += [
    f"agent=dqn env=blob env.observation=offsets limit=3e4 {switch}"
    for switch in (
        "",
        "policy=boltzmann",
        "agent.double=true",
        "agent.dueling=true",
        "agent.n_step=5",
        "agent.priority=0.6",
        "agent.frames=4",
        "seeds=4",
    )
]
CASES += [
    f"agent=dqn env.observation=view agent.network={network} limit=1e4"
    for network in ("mlp", "cnn", "lstm", "conv_lstm")
]
CASES += [
    f"env.size=31 agent={agent} limit=1e6"
    for agent in (
        "sarsa agent.trace_decay=0.9",
        "sarsa agent.n_step=8",
        "dyna_q",
        "prioritized_sweeping",
    )
]
CASES += [f"env=gym agent={agent} limit=2e4" for agent in ("munchausen", "qr_dqn", "pqn")]
CASES += [
    "env=pettingzoo env.id=classic/connect_four-v3 limit=1e4",
    "env=pettingzoo env.id=classic/connect_four-v3 agent=dqn limit=1e4",
    "agent=dqn env=gym limit=2e4 env.processes=true agent.num_envs=2",
    "agent=dqn env=gym limit=2e4",
    "experiment=blob_tutorial limit=1200 eval.episodes=100",
    "agent=dqn env=gym env.id=ALE/Pong-v5 limit=600 env.max_steps=100",
]


def main() -> None:
    print("| settings | steps/s | updates/s | seconds | outside |\n|---|---|---|---|---|")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            shared = f"{case} workers=1 device=cpu"
            brief = "limit=10 eval.episodes=1 eval.every=0 eval.curve_episodes=1"
            rlcli.train(f"{shared} {brief}", out=f"{folder}/first")
            began = time.perf_counter()
            (result,) = rlcli.train(shared, out=f"{folder}/timed")
            whole, training = time.perf_counter() - began, result["train_seconds"]
        steps, updates = (f"{result[name] / training:,.0f}" for name in ("steps", "updates"))
        cells = f"`{case.strip()}`", steps, updates, f"{whole:.2f}", f"{1 - training / whole:.0%}"
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
