"""What a run says at its start, so that nobody takes its learner for the textbook's."""

from rlcli.report.formats import setting
from rlcli.runner.experiment import Experiment


def describe_training(experiment: Experiment) -> list[str]:
    agent, exploration = experiment.agent, experiment.policy.exploration().description
    departures = " ".join(
        f"agent.{key}={setting(value)}" for key, value in agent.departures().items()
    )
    lines = {
        "Departures from the textbook": departures,
        "Exploration": f"{experiment.config['policy']['name']}, {exploration}",
        "Inputs": agent.describe_inputs(experiment.game),
        **experiment.game.remarks(),
    }
    return [f"{title}: {text}" for title, text in lines.items() if text]
