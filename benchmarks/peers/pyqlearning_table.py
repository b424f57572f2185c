"""pyqlearning's ε-greedy learner on the same maze. It has no schedule, so ε is the final one."""

import time

from pyqlearning.qlearning.greedy_q_learning import GreedyQLearning
from task import answer, read_task


class Walker(GreedyQLearning):
    def __init__(self, maze: dict) -> None:
        self.maze, self.steps = maze, 0

    def extract_possible_actions(self, state_key: int) -> list[int]:
        return [0, 1, 2, 3]

    def update_state(self, state_key: int, action_key: int) -> int:
        return int(self.maze["moves"][state_key, int(action_key)])

    def observe_reward_value(self, state_key: int, action_key: int) -> float:
        self.steps += 1
        return float(self.maze["rewards"][self.update_state(state_key, action_key)])

    def check_the_end_flag(self, state_key: int) -> bool:
        return bool(self.maze["ends"][state_key])


def main() -> None:
    task = read_task()
    walker = Walker(task["maze"])
    walker.alpha_value, walker.gamma_value = task["agent"]["alpha"], task["agent"]["gamma"]
    walker.epsilon_greedy_rate = 1 - task["policy"]["epsilon"]
    began = time.perf_counter()
    while walker.steps < task["limit"]:
        left = min(task["limit"] - walker.steps, task["env"]["max_steps"])
        walker.learn(int(task["maze"]["start"]), left)
    answer(walker.steps, walker.steps, time.perf_counter() - began, None)


if __name__ == "__main__":
    main()
