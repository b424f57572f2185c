"""Runs rlcli as a user does, with default settings, and sets what it measures against targets.

    python benchmarks/targets.py [SECTION...]

Times are for the whole process with warm caches, so run it on an otherwise idle machine. The
layouts are ones that no default was tuned on. It prints the table in docs/performance.md.
"""

import json
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

COMMAND = Path(sysconfig.get_path("scripts"), "rlcli")
FIRST_LAYOUT = 5000
Result = dict[str, Any]


class Row(NamedTuple):
    what: str
    target: str
    measured: str
    met: bool


def rlcli(arguments: str) -> tuple[list[Result], float]:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        done = subprocess.run(
            [COMMAND, *arguments.split(), "--json"], cwd=folder, capture_output=True, text=True
        )
        seconds = time.perf_counter() - began
    if done.returncode:
        sys.exit(f"rlcli {arguments} failed:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()], seconds


def solved(results: list[Result]) -> int:
    return sum(abs(result["regret"]) < 1e-9 for result in results)


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s"


def solver() -> Iterator[Row]:
    for name, overrides, known in (
        ("4×3 world", "env.layout=four_by_three env.slip=0.2", "0.745308"),
        ("blob", "env=blob", "21.3178"),
    ):
        (result,), seconds = rlcli(f"solve {overrides}")
        found = f"{result['optimal_return']:.6g}"
        yield Row(f"Exact optimum, {name}", known, f"{found} in {seconds:.1f} s", found == known)


def dqn_mazes() -> Iterator[Row]:
    for size, count, needed, allowed in ((11, 20, 19, 10), (21, 10, 8, 60), (31, 10, 10, 60)):
        runs = [
            rlcli(f"train env=maze agent=dqn env.size={size} env.layout_seed={FIRST_LAYOUT + n}")
            for n in range(count)
        ]
        found, seconds = solved([results[0] for results, _ in runs]), [s for _, s in runs]
        yield Row(
            f"DQN finds the shortest route, {size}×{size}",
            f"{needed} of {count}, {allowed} s each",
            f"{found} of {count}; {spread(seconds)}",
            found >= needed and max(seconds) <= allowed,
        )


def table_mazes() -> Iterator[Row]:
    layouts = f"env.size=5,11,21,31,41,51 env.layout_seed=range({FIRST_LAYOUT},{FIRST_LAYOUT + 20})"
    for policy in ("epsilon_greedy", "boltzmann"):
        results, _ = rlcli(f"train policy={policy} {layouts}")
        found = solved(results)
        what = f"A table finds it, 5×5 to 51×51, `{policy}`"
        yield Row(what, "all", f"{found} of {len(results)}", found == len(results))
    seconds = [rlcli("train")[1] for _ in range(9)]
    yield Row("`rlcli train`", "1.5 s", spread(seconds), max(seconds) <= 1.5)
    runs = [rlcli("train env.size=21 limit=1e8 workers=1")[0][0] for _ in range(3)]
    rate = statistics.median(run["steps"] / run["train_seconds"] for run in runs) / 1e6
    yield Row("Tabular steps on one core, 21×21", "30 M/s", f"{rate:.0f} M/s", rate >= 30)


def blob() -> Iterator[Row]:
    for name, overrides, allowed in (
        ("DQN from offsets", "agent=dqn env.observation=offsets", 30),
        ("DQN from images", "agent=dqn", 180),
        ("table", "agent=tabular", 5),
    ):
        runs = [rlcli(f"train env=blob {overrides} seed={seed}") for seed in (100, 101, 102)]
        returns, seconds = [r[0]["return_mean"] for r, _ in runs], [s for _, s in runs]
        yield Row(
            f"Blob, {name}, 3 seeds",
            f"20.5 in {allowed} s",
            f"{min(returns):.2f} to {max(returns):.2f}; {spread(seconds)}",
            min(returns) >= 20.5 and max(seconds) <= allowed,
        )


def cooperation() -> Iterator[Row]:
    for name, overrides, allowed in (
        ("tables, nine values of `env.rho`", "", 180),
        ("DQN, the two ends", "agent=dqn env.rho=1,-1", 600),
    ):
        results, seconds = rlcli(f"train experiment=pong_cooperation seed=100 {overrides}")
        rivals, partners = results[0]["stats"], results[-1]["stats"]
        bounces, walls, serving = (partners[stat] / rivals[stat] for stat in list(rivals)[:3])
        yield Row(
            f"Pong, partners against rivals: {name}",
            f"rallies ×10, wall bounces ×0.2, longer serving, in {allowed} s",
            f"×{bounces:.0f}, ×{walls:.3f}, ×{serving:.0f}; {seconds:.0f} s",
            bounces >= 10 and walls <= 0.2 and serving > 1 and seconds <= allowed,
        )


def opponents() -> Iterator[Row]:
    def against(training: str, changes: str, stat: str) -> tuple[float, float, float]:
        with tempfile.TemporaryDirectory() as folder:
            (learned,), seconds = rlcli(f"train {training} seed=100 --out {folder}")
            (fixed,), _ = rlcli(f"eval {folder} {changes}")
        return learned["stats"][stat], fixed["stats"][stat], seconds

    fixed = "env.left=scripted env.right=random eval.episodes=1000"
    won, script, seconds = against("env=pong agent=dqn env.right=scripted", fixed, "point_rate")
    measured = f"{won:.1%} in {seconds:.0f} s; the script wins {script:.1%} from random play"
    yield Row(
        "Pong, points that DQN wins from the script",
        "80%; 95%",
        measured,
        won >= 0.8 and script >= 0.95,
    )

    goal, blind, seconds = against("env=pursuit agent=dqn", "env.evader=blind", "goal_rate")
    measured = f"{goal:.1%} in {seconds:.0f} s; the blind route {blind:.1%}"
    yield Row(
        "Pursuit, DQN reaches the goal",
        "90% in 120 s",
        measured,
        goal >= 0.9 > blind and seconds <= 120,
    )

    for agent in ("tabular", "dqn"):
        chase = f"env=pursuit agent={agent} env.evader=scripted env.pursuer=learn"
        caught, by_chance, seconds = against(chase, "env.pursuer=random", "capture_rate")
        measured = f"{caught:.1%} against {by_chance:.1%}; {seconds:.0f} s"
        what = f"Pursuit, two `{agent}` pursuers catch a fleeing evader"
        yield Row(what, "twice as often as random ones", measured, caught >= 2 * by_chance)


def memory() -> Iterator[Row]:
    for network in ("mlp", "lstm", "conv_lstm"):
        task = "agent=dqn env.layout=hairpin env.observation=view seed=100 seeds=3"
        (result,), seconds = rlcli(f"train {task} agent.network={network}")
        rate, wanted = result["stats"]["goal_rate"], int(network != "mlp")
        what = f"The hairpin from a 3×3 view, `{network}`, 3 seeds"
        yield Row(what, f"goal {wanted:.0%}", f"{rate:.0%} in {seconds:.0f} s", rate == wanted)


def gymnasium_tables() -> Iterator[Row]:
    import gymnasium

    from rlcli import load

    wanted = {
        "FrozenLake-v1": 0.72,
        "FrozenLake8x8-v1": 0.85,
        "Taxi-v4": 7.93,
        "CliffWalking-v1": -13,
    }
    for name, least in wanted.items():
        with tempfile.TemporaryDirectory() as folder:
            (result,), seconds = rlcli(f"train env=gym env.id={name} seed=100 --out {folder}")
            policy, env, returns = load(folder), gymnasium.make(name), []
        # Each of Taxi's 300 starts once gives its exact mean.
        starts = env.unwrapped.initial_state_distrib.nonzero()[0].tolist()
        for seed, start in enumerate(starts * (3000 // len(starts))):
            env.reset(seed=seed)
            env.unwrapped.s, seen, total, over = start, start, 0.0, False
            while not over:
                seen, reward, ended, cut, _ = env.step(policy.act(seen))
                total, over = total + reward, ended or cut
            returns.append(total)
        real, optimum = statistics.fmean(returns), result["optimal_return"]
        measured = f"{real:.4g} in the real environment, of {optimum:.6g}; {seconds:.1f} s"
        yield Row(
            f"{name}, table", f"{least} in 5 s", measured, real >= least - 1e-9 and seconds <= 5
        )


def outside_networks() -> Iterator[Row]:
    for name, least, count, needed in (("CartPole-v1", 475, 10, 9), ("Acrobot-v1", -100, 3, 3)):
        runs = [
            rlcli(f"train env=gym agent=dqn env.id={name} seed={100 + n}") for n in range(count)
        ]
        returns, seconds = [r[0]["return_mean"] for r, _ in runs], [s for _, s in runs]
        found = sum(value >= least for value in returns)
        measured = f"{found} of {count}, the worst {min(returns):.0f}; {spread(seconds)}"
        yield Row(
            f"{name}, DQN", f"{least} on {needed} of {count} seeds", measured, found >= needed
        )
    task = "train env=pettingzoo env.id=sisl/pursuit-v6 agent=dqn"
    for seed in (200, 201):
        (result,), seconds = rlcli(f"{task} seed={seed}")
        mean, noise, random = (
            result[n] for n in ("return_mean", "evaluation_noise", "random_return")
        )
        measured = f"{mean:.1f} ± {noise:.1f} against {random:.1f}; {seconds:.0f} s"
        what = f"PettingZoo's pursuit, DQN, `seed={seed}`"
        yield Row(what, "above random play", measured, mean - 2 * noise > random)


def sweeps() -> Iterator[Row]:
    (result,), seconds = rlcli("sweep optimizer=qmc")
    saving = result["default"]["limit"] / result["best"]["limit"]
    done = f"regret {result['test']['regret']:z.3f} in 1/{saving:.0f} of the steps; {seconds:.1f} s"
    is_met = saving > 10 and result["test"]["score"] > 0.99 and seconds <= 10
    yield Row("`rlcli sweep optimizer=qmc`", "a tenth of the steps, in 10 s", done, is_met)

    (result,), seconds = rlcli("sweep optimizer=qmc agent=dqn")
    done = f"{result['trials']} trials in {seconds:.0f} s; regret {result['test']['regret']:z.3f}"
    yield Row("The same with `agent=dqn`", "works", done, result["test"]["score"] > 0.95)

    for seed in (0, 5000, 6000):
        demo = f"sweep optimizer=qmc experiment=slippery_maze seed={seed}"
        (full,), seconds = rlcli(demo)
        limit = full["default"]["limit"]
        (alone,), _ = rlcli(f"{demo} limit=tag(log,interval({limit // 32},{2 * limit}))")
        costs = full["test_cost"], alone["test_cost"], full["default_test_cost"]
        returns = full["test"]["return_mean"], full["default_test"]["return_mean"]
        yield Row(
            f"Slippery maze, `seed={seed}`: held-out cost",
            "winner lowest, return no worse",
            "winner {:.2f}, `limit` alone {:.2f}, defaults {:.2f}; ".format(*costs)
            + "return {:.3f} against {:.3f}; ".format(*returns)
            + f"{seconds:.1f} s",
            costs[0] < min(costs[1:]) and returns[0] >= full["default_test"]["return_mean"],
        )


def lander() -> Iterator[Row]:
    task = "env=gym env.id=LunarLander-v3 agent=dqn_2015 limit=300000"
    wider = (
        "agent.alpha=tag(log,interval(5e-5,5e-3)) agent.gamma=tag(logit,interval(0.8,0.9999)) "
        "agent.alpha_decay=interval(0,1) agent.target_every=int(tag(log,interval(100,10000))) "
        "agent.reward_scale=tag(log,interval(0.01,10)) agent.n_step=int(tag(log,interval(1,16))) "
        "agent.loss=huber,squared"
    )
    for name, runs, space in (("the default space", 56, ""), ("with `agent.n_step`", 48, wider)):
        (result,), seconds = rlcli(f"sweep {task} sweep.runs={runs} seed=100 {space}")
        tuned, untuned = result["test"], result["default_test"]
        measured = " and ".join(
            f"{t['return_mean']:.0f} ± {t['return_se']:.0f}" for t in (tuned, untuned)
        )
        yield Row(
            f"A sweep of `dqn_2015` on LunarLander-v3, {runs} runs of 300,000 steps, {name}",
            "200 in 900 s",
            f"winner and defaults {measured}; {seconds:.0f} s",
            tuned["return_mean"] >= 200 and seconds <= 900,
        )


def long_sweeps() -> Iterator[Row]:
    """Trials of almost no training, so that the time is the sweep's own."""
    tiny = "limit=200 eval.episodes=1 sweep.seeds=1 sweep.race_seeds=0 sweep.test_seeds=1 workers=1"
    for optimizer in ("sa", "asa", "qmc"):
        runs = [
            rlcli(f"sweep optimizer={optimizer} {tiny} sweep.trials={n}") for n in (1000, 10_000)
        ]
        short, long = (1000 * result["seconds"] / result["trials"] for (result,), _ in runs)
        yield Row(
            f"A trial of `{optimizer}`, in sweeps of 1,000 and 10,000",
            "no dearer, within 10%",
            f"{short:.2f} and {long:.2f} ms",
            long <= 1.1 * short,
        )


SECTIONS = {
    f.__name__: f
    for f in (
        solver,
        dqn_mazes,
        table_mazes,
        blob,
        cooperation,
        opponents,
        memory,
        gymnasium_tables,
        outside_networks,
        sweeps,
        lander,
        long_sweeps,
    )
}


def main() -> int:
    if unknown := set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(f"No section {', '.join(unknown)}. The sections are {', '.join(SECTIONS)}.")
    for warm_up in ("policy=epsilon_greedy,boltzmann", "agent=dqn"):
        rlcli(f"train env=maze,blob {warm_up} limit=100 workers=1 eval.episodes=1")
    rlcli("train env=blob agent=dqn env.observation=offsets limit=100 eval.episodes=1")
    for warm_up in ("env=blob", "env=gym env.id=FrozenLake-v1,Taxi-v4", "env=gym agent=dqn"):
        rlcli(f"train {warm_up} limit=5000 eval.episodes=1")
    print("| what | target | measured |\n|---|---|---|")
    missed = 0
    for name in sys.argv[1:] or SECTIONS:
        for what, target, measured, met in SECTIONS[name]():
            print(f"| {what} | {target} | {measured}{'' if met else ' **missed**'} |", flush=True)
            missed += not met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
