"""A DQN sweep by rlcli beside Optuna driving Stable-Baselines3, at equal work on the same cores.

    python benchmarks/sweep_against_sb3.py

Both search alpha, gamma and ε at random on blob's offsets, with the same network, batch, steps,
updates and evaluation episodes. rlcli is timed as a whole process, its held-out tests included. The
peer runs one process a core and is timed, without its start-up, on one trial a core before rlcli's
run and one after it, so that a drift in the machine's speed meets both; that is then scaled up.
"""

import time

import loky
from targets import rlcli

TRIALS, SEEDS, STEPS, EPISODES = 64, 3, 20_000, 20

OURS = f"""
sweep env=blob env.observation=offsets agent=dqn device=cpu optimizer=random optimizer.batch=64
agent.alpha=tag(log,interval(1e-4,1e-2)) agent.gamma=interval(0.8,0.99)
policy.epsilon=interval(0.01,0.3) limit={STEPS} eval.episodes={EPISODES} eval.every=0
agent.hidden=[64,64] agent.one_hot=false agent.batch_size=64 agent.num_envs=4
agent.steps_per_update=4 agent.learning_starts=1000 agent.target_every=1000 agent.loss=huber
agent.alpha_decay=0
sweep.seeds={SEEDS} sweep.race_seeds=0 sweep.test_seeds=1
"""


def peer_seconds_per_trial(worker: int) -> float:
    import optuna
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    import rlcli as _registers_the_game  # noqa: F401

    def objective(trial: optuna.Trial, steps: int = STEPS) -> float:
        settings = {
            "learning_rate": trial.suggest_float("alpha", 1e-4, 1e-2, log=True),
            "gamma": trial.suggest_float("gamma", 0.8, 0.99),
            "exploration_final_eps": trial.suggest_float("epsilon", 0.01, 0.3),
        }
        total = 0.0
        for seed in range(SEEDS):
            keys = {"observation": "offsets", "render_mode": None}
            env = make_vec_env("rlcli/Blob-v0", 4, seed, env_kwargs=keys)
            model = DQN(
                "MlpPolicy",
                env,
                batch_size=64,
                buffer_size=steps,
                train_freq=1,  # a round of the four copies
                learning_starts=1000,
                target_update_interval=1000,
                exploration_fraction=0.5,
                seed=seed,
                device="cpu",
                **settings,
            )
            total += evaluate_policy(model.learn(steps), env, EPISODES)[0]
        return -total / SEEDS

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(worker))
    study.optimize(lambda trial: objective(trial, 1100), 1)
    began = time.perf_counter()
    study.optimize(objective, 1)
    return time.perf_counter() - began


def main() -> None:
    cores = loky.cpu_count()
    rlcli(f"{OURS} sweep.trials=1 limit=100")
    with loky.ProcessPoolExecutor(cores) as pool:
        seconds = list(pool.map(peer_seconds_per_trial, range(cores)))
        (result,), ours = rlcli(f"{OURS} sweep.trials={TRIALS}")
        seconds += pool.map(peer_seconds_per_trial, range(cores, 2 * cores))
    assert (result["trials"], result["failed"]) == (TRIALS, 0)
    theirs = TRIALS * sum(seconds) / len(seconds) / cores
    print(f"{TRIALS} trials of {SEEDS} seeds and {STEPS:,} steps, on {cores} cores")
    print(f"rlcli: {ours:.0f} s")
    print(f"Optuna and Stable-Baselines3: {theirs:.0f} s, from {len(seconds)} trials")
    print(f"ratio: {theirs / ours:.1f}")


if __name__ == "__main__":
    main()
