"""Tabular Q-learning (Watkins 1989). A subclass with another `target` is another algorithm."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

from rlcli.agents.table import TableAgent
from rlcli.core.table import Method
from rlcli.core.temporal_difference import n_step, new_traces, new_window, one_step, with_traces
from rlcli.core.update_rule import Target, Transition, Values, best
from rlcli.errors import InputError
from rlcli.kernels import rule
from rlcli.policies.policy import Policy
from rlcli.schema import Key

TRACE_EFFORT = 100


@rule
def q_learning(keys: Any, step: Transition) -> Values:
    return step.reward + step.discount * best(step.next_target_q)


@dataclass(frozen=True)
class Tabular(TableAgent):
    """Q-learning with one table entry for each observation and action."""

    n_step: Annotated[int, Key("rewards that a target adds before it bootstraps", 1, most=10**4)]
    trace_decay: Annotated[float, Key("λ of the eligibility traces; 0 for none", 0, most=1)]
    replacing_traces: Annotated[bool, Key("a visit sets a trace to 1, and does not add 1")]

    target = q_learning
    is_on_policy: ClassVar[bool] = False
    """If not, a longer return is cut at the first action that is not greedy."""
    reads_next_action: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.trace_decay and self.n_step > 1:
            raise InputError("agent.n_step and agent.trace_decay both lengthen a return. Use one.")
        if self.trace_decay and self.sample_average:
            raise InputError("Traces need a rate of agent.alpha: set agent.sample_average=false.")

    def target_under(self, policy: Policy) -> Target:
        return type(self).target

    def method(self, policy: Policy) -> Method:
        target, cuts = self.target_under(policy), not self.is_on_policy
        if self.trace_decay:
            traces = partial(new_traces, self.tilings)
            return Method(with_traces(target, cuts), traces, True, TRACE_EFFORT * self.tilings)
        if self.n_step > 1:
            window = partial(new_window, self.n_step)
            return Method(n_step(target, cuts), window, True, self.n_step * self.tilings)
        return Method(one_step(target), waits=self.reads_next_action, effort=self.tilings)
