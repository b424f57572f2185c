_target_: rlcli.envs.maze.Maze
name: maze
layout: null
size: 11
layout_seed: 0
slip: 0.0
step_reward: -0.04
goal_reward: 1.0
# Worse than walking the route twice, so that dying early is never the best plan.
trap_reward: = min(-1.0, -0.08 * route)
observation: index
max_steps: = max(200, 4 * cells)

# `floor` is the number of cells that can be walked on.
tuned:
  tabular:
    limit: = max(100000, 20 * floor ** 2) * (5 if slippery else 1)
    agent:
      alpha: = 0.1 if slippery else 1.0
      gamma: = 1 - 1 / max(1000, 2 * floor)
    policy:
      temperature: 0.01
    eval:
      episodes: = 1000 if slippery else 20
      curve_episodes: = 20 if slippery else 1
    sweep: {trials: 500, seeds: 5, finalists: 16, race_seeds: 20, test_seeds: 40}
  dqn:
    limit: = 200000
    agent:
      gamma: 0.99
      advantage: 0.7
      exploring_starts: 0.9
    policy:
      epsilon: 0.3
      temperature: 0.1
    eval:
      episodes: = 1000 if slippery else 20
      curve_episodes: = 20 if slippery else 1
    sweep: {trials: 24, seeds: 2, finalists: 2, race_seeds: 2, test_seeds: 4}
