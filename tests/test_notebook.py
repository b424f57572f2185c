"""rlcli from Python, as a notebook uses it."""

import pydoc
from pathlib import Path

import gymnasium
import nbclient
import nbformat
import numpy as np
import pytest

import rlcli
from rlcli.config.request import Request
from rlcli.jobs.notebook import Results

NOTEBOOK = Path(__file__).parents[1] / "docs/notebook.ipynb"
REGISTERED = """
gymnasium.register("Corridor-v0", "__main__:Corridor", kwargs={"length": 3})
keys = {"env": "gym", "env.id": "Corridor-v0", "limit": 2000, "seeds": 2, "workers": 2}
assert min(rlcli.train(keys)[0]["returns"]) > -6
"""


def test_the_example_notebook_runs_in_a_kernel(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(REGISTERED))
    client, updates = nbclient.NotebookClient(notebook, timeout=600), []
    process = client.process_message
    client.process_message = lambda message, *rest: (
        updates.append(message) or process(message, *rest)
    )
    client.execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.output_type == "stream"]
    shown = [output.data for output in outputs if output.output_type == "execute_result"]
    assert sum("<table" in each.get("text/html", "") for each in shown) == 3
    assert sum("image/png" in each for each in shown) == 2
    bars = [
        each["content"]["data"] for each in updates if each["msg_type"] == "update_display_data"
    ]
    assert any("<progress" in bar["text/html"] and "steps" in bar["text/plain"] for bar in bars)


def labels(overrides):
    return [label for label, _ in Request(overrides).grid()]


@pytest.mark.parametrize(
    ("given", "typed"),
    [
        ({"agent.alpha": [0.1, 0.5]}, "agent.alpha=0.1,0.5"),
        ({"agent.alpha": np.linspace(0.5, 1, 2)}, "agent.alpha=0.5,1.0"),
        ({"env": {"name": "maze", "size": range(5, 9, 2)}}, "env.size=5,7"),
        ({"agent": ("sarsa", "tabular")}, "agent=sarsa,tabular"),
        ({"env.layout": ["dyna", "marsh"]}, "env.layout=dyna,marsh"),
        (
            {"env": "gym", "env.id": ["Taxi-v4", "FrozenLake-v1"]},
            "env=gym env.id=Taxi-v4,FrozenLake-v1",
        ),
        ({"agent": "dqn", "agent.hidden": [[8], [8, 8]]}, "agent=dqn agent.hidden=[8],[8,8]"),
    ],
)
def test_a_list_makes_a_grid(given, typed):
    assert labels(given) == labels(typed)
    assert len(labels(given)) == 2


def test_a_list_stays_one_value_of_a_key_that_takes_a_list():
    ((_, made),) = Request({"agent": "dqn", "agent.hidden": [8, 4]}).grid()
    assert made.agent.hidden == (8, 4)


def test_an_id_that_is_registered_again_is_looked_at_again(monkeypatch):
    def actions(count):
        class Idle(gymnasium.Env):
            observation_space = action_space = gymnasium.spaces.Discrete(count)

        spec = gymnasium.envs.registration.EnvSpec("Idle-v0", Idle)
        monkeypatch.setitem(gymnasium.registry, "Idle-v0", spec)
        return Request("env=gym env.id=Idle-v0").variants[0].game({}).actions

    assert (actions(2), actions(3)) == (2, 3)


def test_a_users_text_stays_text_in_a_table_of_results():
    page = Results([{"label": {"env.layout": "<img src=x>$a$"}, "return_mean": 1.5}])._repr_html_()
    assert "<code>&lt;img src=x&gt;$a$</code></td><td>1.500" in page


def test_dir_and_help_show_the_functions():
    assert [name for name in dir(rlcli) if not name.startswith("_")] == rlcli.__all__
    text = pydoc.plain(pydoc.render_doc(rlcli))
    assert all(f" {name}(" in text for name in rlcli.__all__)
    assert "a list of values makes a grid" in text
