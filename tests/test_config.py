import copy
import math
import re
import subprocess
import sys
from dataclasses import make_dataclass
from pathlib import Path

import hydra
import pytest
import torch
import yaml
from hydra.core.config_store import ConfigStore
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from support import TEXTBOOK_EXPERIMENTS, experiment

from rlcli import InputError
from rlcli.config.catalog import GROUPS, Catalog, built_in_catalog, flatten
from rlcli.config.composition import CONF
from rlcli.config.request import Request, as_list
from rlcli.search.study import Study


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, f"{name}.yaml").write_text(text)


def configured(text, *overrides):
    Path("mine.yaml").write_text(text)
    return [made for _, made in Request(overrides, "mine.yaml").grid()]


@pytest.mark.parametrize("agent", ["tabular", "dqn"])
@pytest.mark.parametrize(
    ("group", "option"),
    [
        (g, o)
        for g in GROUPS
        for o in built_in_catalog().options(g)
        if o not in TEXTBOOK_EXPERIMENTS or g == "env"
    ],
)
def test_every_option_composes_and_reads_back(cli, agent, group, option):
    if (option, agent) in [("blob_tutorial", "tabular"), ("ucb", "dqn")]:
        assert cli("config", f"agent={agent}", f"{group}={option}").status == 2
        return
    # A sweep takes one task, and something to search.
    one = {"pong_cooperation": ["env.rho=0"], "blob_tutorial": ["agent.gamma=0.5,0.9"]}.get(
        option, []
    )
    printed = cli("config", f"agent={agent}", f"{group}={option}", "sweep.trials=9", *one)
    assert yaml.safe_load(printed.out)["sweep"]["trials"] == 9
    Path("printed.yaml").write_text(printed.out)
    assert cli("config", "--config", "printed.yaml").out == printed.out


@pytest.mark.parametrize("written", ["1e5", "100_000", "100000.0", "1.0e+5", "= 10 ** 5"])
def test_numbers_as_people_write_them(written):
    assert Request([f"limit={written}"]).grid()[0][1].run.limit == 100_000
    (made,) = configured(f"limit: {written}\nagent: {{alpha: 1e-3}}")
    assert (made.run.limit, made.agent.alpha) == (100_000, 0.001)


def test_names_ignore_case_and_hyphens():
    typed = experiment(
        "env=Maze policy=Epsilon-Greedy env.layout=Four-By-Three policy.unit=EPISODE"
    )
    assert typed == experiment("env.layout=four_by_three policy.unit=episode")


def test_awkward_paths(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "Zoë runs").mkdir()
    (tmp_path / "Zoë runs/lr=0.1 (a,b).txt").write_text("S..G")
    layout, out = "env.layout=~/Zoë runs/lr=0.1 (a,b).txt", "~/Zoë runs/lr=0.1 (a)"
    (result,) = cli("train", layout, "--out", out, "--json").results
    assert result["return_mean"] == pytest.approx(0.92)
    assert result["dir"] == str(tmp_path / "Zoë runs/lr=0.1 (a)")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train alpha=0.1", "Did you mean agent.alpha?"),
        ("train agent.gama=0.9", "Did you mean agent.gamma?"),
        ("train +agent.gama=0.9", "Did you mean agent.gamma?"),
        ("train agent=dqm", "Did you mean dqn?"),
        ("train agent.hidden=[8]", "It belongs to agent=dqn"),
        ("train env.observation=imgae", "Did you mean image?"),
        ("train env.layout=dynna", "Did you mean dyna?"),
        ("train env.layout=.", "cannot read"),
        ("train env.layout=dyna env.size=21", "env.size would have no effect"),
        ("train env.size=10", "env.size must be odd"),
        ("train env.size=100001", "at most 2,001"),
        ("train agent.gamma=1.5", "agent.gamma must be a number at least 0 and at most 1, not 1.5"),
        ("train agent.gamma=nan", "agent.gamma must be a number"),
        ("train agent.gamma=0.9,1.5", "agent.gamma must be a number"),
        ("train limit=0", "limit must be a whole number at least 1, not 0"),
        ("train limit=1.5", "limit must be a whole number"),
        ("train limit=true", "limit must be a whole number"),
        ("train limit=", "not nothing"),
        ("train limit=100,000", "write limit=100_000"),
        ("train limit", "Expected key=value"),
        ("train limit==nothing", "uses nothing"),
        ("train limit==(1).real", "Cannot work out limit"),
        ("train agent.alpha=0,5", "decimal comma, write agent.alpha=0.5"),
        ("train policy.epsilon=0,1", "decimal comma"),
        ("train hydra.run.dir=x", "--out"),
        ("train agent=dqn agent.network=cnn", "needs images"),
        ("train agent=dqn agent.hidden=[8,0]", "agent.hidden must be a list"),
        ("train agent=dqn env=blob agent.replay_size=1e12 limit=1e12", "GB of memory"),
        ("train env=blob env.size=100", "Use a smaller game"),
        ("train policy.schedule=exponential policy.epsilon=0", "cannot start or end at 0"),
        ("train agent.alpha=interval(0.1,1)", "is for rlcli sweep"),
        ("train optimizer=qmc", "is a key of rlcli sweep"),
        ("train seed=range(0,200) limit=range(1,200)", "the limit is 10,000"),
        ("train --config missing.yaml", "Cannot read missing.yaml"),
        ("train --config-dir missing", "no folder"),
        ("sweep agent.gamma=interval(1,0)", "agent.gamma: an interval needs its lower bound first"),
        ("sweep agent.gamma=tag(log,interval(0,1))", "agent.gamma: a log scale must start above 0"),
        ("sweep agent.gamma=interval(0.5,2)", "at most 1"),
        ("sweep agent.gamma=interval(0.5", "Cannot read agent.gamma"),
        ("sweep env.slip=interval(0,1)", "cannot be searched"),
        ("sweep agent=dqn agent.network=mlp,cnn", "needs images"),
        ("sweep policy=greedy agent.alpha=1 agent.gamma=1 limit=9", "nothing to search"),
        ("sweep seeds=3", "sweep.seeds"),
        ("sweep optimizer.slices=3", "must be even"),
        ("sweep objective=stat objective.stat=goal", "must be one of goal_rate"),
        ("sweep objective=auc eval.every=0", "reads the learning curve"),
        ("sweep objective=steps_to_solve env=blob env.moving=true", "objective.target"),
        ("sweep objective=steps_per_q env=blob agent=dqn", "needs agent=tabular"),
        ("sweep optimizer=grid limit=range(1,9) sweep.trials=5", "needs 8 trials"),
        ("train agent=dqn agent.hidden=64,64", "Write [64,64] for a list"),
        ("train limit=1e30", "No count may be above"),
        ("sweep limit=tag(log,range(1,99))", "only an interval takes a tag"),
        ("eval nowhere", "no folder"),
        ("eval .", "not a run folder"),
        ("list agnet", "Did you mean agent?"),
        pytest.param(
            "train agent=dqn device=cuda",
            "finds no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_gets_one_line_and_makes_no_folder(cli, command, message):
    done = cli(*command.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert len(done.err.splitlines()) == 1
    assert not list(Path().iterdir())


@given(
    st.sampled_from(["limit", "agent.alpha", "agent.hidden", "env", "env.layout", "policy.unit"]),
    st.text("019e.,-_=[]{}()'\"$:~ \\/rangeé", max_size=12),
)
def test_any_override_gives_a_config_or_a_message(key, text):
    try:
        grid = Request(["agent=dqn", "device=cpu", f"{key}={text}"]).grid()
    except InputError:
        return
    assert all(made.run.limit >= 1 and made.agent.alpha > 0 for _, made in grid)


@given(
    st.integers(1, 10**12),
    st.sampled_from(["{}", "{:_}", "{:.12e}", "{:.1f}", "+{}", "0{}", "{:,}"]),
    st.floats(1e-9, 1),
    st.sampled_from(["{!r}", "{:.17E}", "{:.40f}"]),
    st.booleans(),
)
def test_a_number_is_read_as_written_or_refused(limit, whole, alpha, real, in_file):
    values = {"limit": whole.format(limit), "agent.alpha": real.format(alpha)}
    try:
        if in_file:
            made = configured("".join(f"{key}: {text}\n" for key, text in values.items()))
        else:
            made = [each for _, each in Request(values).grid()]
    except InputError:
        assert whole in ("0{}", "{:,}")
        return
    # 128,256 can only be taken at its word, as a grid.
    meant = set(map(int, values["limit"].split(","))) if whole == "{:,}" else {limit}
    assert {each.run.limit for each in made} == meant
    assert {each.agent.alpha for each in made} == {alpha}


def test_a_sweep_refuses_seeds_in_a_file_unless_rlcli_saved_it(cli):
    Path("mine.yaml").write_text("seeds: 5")
    assert "mine.yaml: seeds is a key of rlcli train" in cli("sweep", "--config", "mine.yaml").err
    Path("saved.yaml").write_text(cli("config", "seeds=5", "env.layout=dyna", "limit=50").out)
    small = ["agent.alpha=0.1,0.5", "sweep.race_seeds=0", "sweep.test_seeds=1"]
    assert cli("sweep", "--config", "saved.yaml", *small).status == 0


def test_a_grid_gives_each_option_the_keys_that_it_has():
    grid = Request("policy=greedy,boltzmann policy.temperature=0.5,2.0 limit=10,20").grid()
    assert [label for label, _ in grid] == [
        {"policy": "greedy", "limit": 10},
        {"policy": "greedy", "limit": 20},
        *(
            {"policy": "boltzmann", "policy.temperature": t, "limit": n}
            for t in (0.5, 2)
            for n in (10, 20)
        ),
    ]


def test_defaults_scale_with_a_maze_from_a_file():
    large = experiment("agent=dqn env.size=21")
    Path("maze.txt").write_text("\n".join(large.game.plan.rows))
    from_file = experiment("agent=dqn env.layout=maze.txt")
    assert from_file.run.limit == large.run.limit > experiment("agent=dqn").run.limit


@pytest.mark.parametrize(
    "text",
    [
        "env: blob\nenv.size: 5\nagent.gamma: 0.5",
        "defaults: [{env: blob}, {experiment: null}]\nenv.size: 5\nagent.gamma: 0.5",
        "env: {name: blob, size: 5}\nagent:\n  gamma: 0.5",
        "\ufeff# @package _global_\r\ndefaults:\r\n  - override /env: blob\r\n"
        "env: {size: 5}\r\nagent: {gamma: 0.5}",
    ],
)
def test_experiment_files_in_several_styles(text):
    assert configured(text) == [experiment("env=blob env.size=5 agent.gamma=0.5 device=auto")]


def test_the_command_line_wins_over_a_file_and_an_option_replaces_its_section():
    text = "agent: {name: tabular, alpha: 0.7, initial_q: 2}\nlimit: 500"
    (kept,), (replaced,) = configured(text, "limit=9"), configured(text, "agent=dqn")
    assert (kept.agent.alpha, kept.run.limit) == (0.7, 9)
    assert (replaced.agent.alpha, replaced.run.limit) == (experiment("agent=dqn").agent.alpha, 500)


def test_naming_the_files_own_option_does_not_hide_its_typos():
    with pytest.raises(InputError, match=r"Did you mean env\.slip"):
        configured("env: {name: maze, slipp: 0.3}", "env=maze")


def test_worked_out_values_in_a_saved_config_follow_overrides_unless_edited(cli):
    saved = cli("config").out
    (followed,) = configured(saved, "env.size=21", "env.slip=0.1")
    assert followed == Request("env.size=21 env.slip=0.1").grid()[0][1]
    (edited,) = configured(
        saved.replace("max_steps: 484", "max_steps: 50"), "env.size=21", "limit=80"
    )
    assert (edited.game.max_steps, edited.policy.duration) == (50, 40)
    with pytest.raises(InputError, match="set by both the experiment and"):
        configured(saved, "experiment=slippery_maze")


def test_an_experiment_pins_keys_and_finds_its_maze():
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/maze.txt").write_text("S.G")
    text = "# @package _global_\nlimit: 99\nagent: {alpha: 0.3}\nenv: {layout: maze.txt}"
    Path("mine/experiment/pinned.yaml").write_text(text)
    study = Study(Request("experiment=pinned", None, "mine").variants[0])
    assert list(study.space.ranges) == ["agent.gamma", "policy.epsilon"]
    assert study.untuned.game.plan.rows == ("S.G",)


def test_a_file_finds_its_maze_beside_it():
    Path("lab").mkdir()
    Path("lab/maze.txt").write_text("S.G")
    Path("lab/run.yaml").write_text("env: {layout: maze.txt}")
    assert Request(config="lab/run.yaml").grid()[0][1].game.plan.rows == ("S.G",)


BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agent: {gama: 1}", "mine.yaml: There is no key agent.gama"),
        ("limit: 1\nlimit: 2", "line 2"),
        ("agent.alpha: 1\nagent: {alpha: 0.5}", "set twice"),
        ("agent:\n\talpha: 1", "line 2"),
        ("agent:\n\talpha: 1", "Indent with spaces"),
        ("env:\xa0maze\nlimit: 5", "no-break spaces"),
        ("limit=5", "key: value"),
        ("agent: {alpha: '0,5'}", "decimal comma"),
        ("agent: {_target_: os.system}", "no key agent._target_"),
        ("launcher: {name: ray, address: 'host:1'}", "only on the command line"),
        ("env: {layout: dyna, size: 21}", "mine.yaml: env.size would have no effect"),
        ("limit: 9\nseed: 010", "line 2: YAML would not read 010"),
        ("env: {max_steps: 1:30}", "would not read 1:30"),
        ("limit: = 9 ** 9 ** 9", "Cannot work out limit"),
        pytest.param("limit: = 1" + "+1" * 5000, "too long", id="long formula"),
        ("defaults: 3", "can only choose options"),
        ("agent: {initial_q: {low: 0.5, high: 3, integer: true}}", "whole bounds"),
        ("limit: ${oc.env:HOME}", "not ${oc.env:HOME}"),
        ("limit: !!python/object/apply:os.getpid []", "line 1"),
        (BOMB, "expands to more than"),
    ],
)
def test_a_bad_file_is_refused(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        configured(text)


def test_the_users_groups_win_and_keep_the_games_presets():
    for name, text in {
        "env/big": "defaults: [maze]\nsize: 21",
        "agent/careful": "defaults: [dqn]\nalpha: 0.0002\ntarget_every: ${agent.batch_size}",
        "policy/greedy": "defaults: [epsilon_greedy]\nepsilon: 0.25",
    }.items():
        Path("mine", name).parent.mkdir(parents=True)
        Path("mine", f"{name}.yaml").write_text(text)
    ((_, made),) = Request(
        "env=big agent=careful policy=greedy agent.batch_size=7", None, "mine"
    ).grid()
    typed = "env.size=21 agent=dqn agent.alpha=0.0002 agent.batch_size=7 agent.target_every=7"
    assert made == Request(f"{typed} policy.epsilon=0.25").grid()[0][1]


def test_a_misspelt_key_in_the_users_group_is_refused():
    Path("mine/agent").mkdir(parents=True)
    Path("mine/agent/typo.yaml").write_text("defaults: [tabular]\ngama: 0.5")
    with pytest.raises(InputError, match=r"Did you mean agent\.gamma"):
        Request("agent=typo", None, "mine")


def test_it_works_inside_another_hydra_application(tmp_path, monkeypatch):
    monkeypatch.setattr(ConfigStore.instance(), "repo", copy.deepcopy(ConfigStore.instance().repo))
    ConfigStore.instance().store("config", make_dataclass("TheirSchema", [("rate", float)]))
    ConfigStore.instance().store("blob", make_dataclass("TheirGame", [("rate", float)]), "env")
    write(tmp_path / "theirs", {"app": "rate: 0.5"})
    with hydra.initialize_config_dir(str(tmp_path / "theirs"), "their_job", version_base="1.2"):
        before = hydra.compose("app", return_hydra_config=True)
        assert Study(Request("env=blob", None, tmp_path).variants[0]).untuned.game.size == 10
        with pytest.raises(InputError):
            Catalog().defaults({"env": "missing"})
        after = hydra.compose("app", return_hydra_config=True)
        assert OmegaConf.to_container(after) == OmegaConf.to_container(before)
        assert list(hydra.compose("config")) == ["rate"]


def test_an_experiment_leaves_nothing_behind_in_later_configs(tmp_path):
    catalog, choices = Catalog(tmp_path), {"env": "blob", "agent": "dqn", "policy": "boltzmann"}
    catalog.defaults({"experiment": "blob_tutorial"})
    assert catalog.defaults(choices) == Catalog(tmp_path).defaults(choices)


@pytest.mark.parametrize("agent", ["tabular", "dqn"])
@pytest.mark.parametrize(
    "game",
    [game for game in built_in_catalog().options("env") if (CONF / "preset" / game).is_dir()],
)
def test_plain_hydra_lays_the_same_presets_in_the_same_order(game, agent):
    with hydra.initialize_config_module("rlcli.conf", version_base=None):
        plain = dict(flatten(hydra.compose("config", [f"env={game}", f"agent={agent}"])))
    for key, value in built_in_catalog().defaults({"env": game, "agent": agent}).values.items():
        # Plain Hydra builds no game, so it gives what holds without the variants.
        usual = str(plain.get(key, {})).removeprefix("= ")
        assert value == plain.get(key, {}) or re.search(f" else '?{re.escape(usual)}'?$", value)
    if (game, agent) == ("blob", "dqn"):
        assert (plain["agent.gamma"], plain["agent.centre"]) == (0.9, True)


def test_every_key_of_a_preset_is_some_options():
    catalog = built_in_catalog()
    known = {
        key for g in GROUPS for o in catalog.options(g) for key in catalog.defaults({g: o}).keys
    }
    for file in CONF.glob("preset/**/*.yaml"):
        tree = yaml.safe_load(file.read_bytes())
        tree.pop("variants", None)
        assert tree.pop("search", {}).keys() <= known
        assert tree.pop("default_policy", "greedy") in catalog.options("policy")
        assert dict(flatten(tree)).keys() <= known, file


def test_a_new_algorithm_takes_the_presets_but_for_the_keys_that_it_fixes():
    Path("mine").mkdir()
    Path("mine/patient_rule.py").write_text(
        "from dataclasses import dataclass\nfrom typing import Annotated\n"
        "from rlcli.agents.tabular import Tabular\nfrom rlcli.schema import Key\n"
        "@dataclass(frozen=True)\nclass Patient(Tabular):\n    wait: Annotated[int, Key('steps')]"
    )
    own = "defaults: [tabular]\n_target_: patient_rule.Patient\nname: patient\nwait: 3\nalpha: 0.7"
    write("mine", {"agent/patient": own})
    ((_, made),) = Request("agent=patient env=blob env.moving=true", None, "mine").grid()
    usual = experiment("env=blob env.moving=true")
    assert (made.agent.wait, made.agent.alpha, made.agent.alpha_decay) == (3, 0.7, 0.98)
    assert (made.game, made.run.limit) == (usual.game, usual.run.limit)
    assert made.evaluation == usual.evaluation


def test_a_users_preset_lies_over_the_games_and_skips_keys_that_the_algorithm_lacks():
    files = {
        "env/big": "defaults: [maze]\nname: big",
        "preset/big/table": "agent: {gamma: 0.5, batch_size: 9}\nvariants: {not slippery: dry}",
        "preset/dry": "agent: {gamma: = 1 / 4}",
    }
    write("mine", files)
    grid = Request("env=big env.slip=0.0,0.1", None, "mine").grid()
    assert [(made.agent.gamma, made.agent.alpha) for _, made in grid] == [(0.25, 1.0), (0.5, 0.1)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("env/maze", "defaults: [blob]\nsize: ${tuned:5}", "Delete that line"),
        ("env/maze", "defaults: [blob]\ntuned: {dqn: {limit: 5}}", "preset/maze/network.yaml"),
        ("preset/maze/table", "limt: 5", "Did you mean limit?"),
        ("preset/maze/table", "limit: [5", "Cannot read"),
        ("preset/maze/table", "variants: [view]", "`fact: preset`"),
        ("preset/maze/table", "variants: {view: missing}", "no preset missing"),
        ("preset/maze/table", "variants: {view: maze/table}", "a variant of itself"),
    ],
)
def test_a_bad_preset_is_refused(name, text, message):
    write("mine", {name: text})
    with pytest.raises(InputError, match=re.escape(message)):
        Request((), None, "mine")


def test_training_a_table_imports_no_linear_algebra_and_no_pytorch():
    command = [sys.executable, "-X", "importtime", "-m", "rlcli", "train", "limit=99"]
    imports = subprocess.run(command, capture_output=True, check=True).stderr
    assert re.search(rb"\| +numba$", imports, re.M)
    assert not re.search(rb"\| +(scipy.linalg|torch)$", imports, re.M)


@pytest.mark.parametrize("game", ["maze", "pursuit"])
def test_the_keys_that_choose_a_layout_can_be_formulas(game):
    typed = experiment(f"env={game} env.size==6+7 env.layout_seed==size")
    assert typed.game == experiment(f"env={game} env.size=13 env.layout_seed=13").game


def test_a_sweeps_formulas_know_the_games_names():
    study = Study(Request("env.max_steps=7 sweep.trials==max_steps+floor").variants[0])
    assert study.settings.trials == 7 + len(study.untuned.game.plan.floor)


def test_either_bound_of_a_count_may_be_a_formula():
    Path("mine.yaml").write_text("sweep.space.limit: {low: 10, high: = limit / 7}")
    study = Study(Request(config="mine.yaml").variants[0])
    assert study.space.ranges["limit"].high == math.ceil(150_000 / 7)


@pytest.mark.parametrize(
    "text",
    [
        "env: {name: gym, id: ['planted:X-v0']}",
        "env: {name: gym, id: ['planted.x-v,ale_py:X-v0']}",
        "env: {name: gym, id: [FrozenLake-v1, 'ale_py:planted:X-v0']}",
        "env: {name: gym, id: \"choice('planted:X-v0')\"}",
        "env: {name: gym, id: ['planted:X-v0'], max_steps: 5}\nformulas: {env.max_steps: = 5}",
        "env: {name: gym, kwargs: [{entry: 'planted:X'}]}",
        "env: {name: gym, kwargs: \"{entry:'planted:X'}\"}",
        "env: {name: pettingzoo, id: planted}",
        "env: {name: pettingzoo, id: [classic/rps-v2]}\nsweep.space: {env.id: [planted]}",
        "env: {name: pettingzoo, id: 'ale_py:ALEInterface'}",
        "env: gym\nsweep.space: {env.id: [Taxi-v4, 'planted:X-v0']}",
    ],
)
def test_a_module_needs_trust_in_whatever_form_a_file_names_it(text):
    Path("planted.py").write_text("open('ran', 'w')")
    Path("theirs.yaml").write_text(text)
    with pytest.raises(InputError, match="--trust"):
        Request((), "theirs.yaml").grid()
    assert not Path("ran").exists()


def test_a_launchers_address_is_left_out_of_what_a_run_records():
    request = Request("launcher=ray +Launcher.Address=auto seeds=2")
    assert request.origin["overrides"] == ["launcher=ray", "seeds=2"]
    with pytest.raises(InputError, match="takes one value"):
        Request("launcher=ray launcher.address=auto,local")


def test_overrides_in_one_text_keep_their_backslashes():
    typed = r"env.layout=C:\mazes\new.txt 'env.right=D:\my runs\#1'"
    assert as_list(typed) == [
        r"env.layout=C:\mazes\new.txt",
        r"env.right=D:\my runs\#1",
    ]
