_target_: rlcli.envs.maze.Maze
name: maze
presets: maze
layout: null
size: 11
layout_seed: 0
slip: 0.0
step_reward: -0.04
goal_reward: 1.0
# Worse than walking the route twice, so that dying early is never the best plan.
trap_reward: = min(-1.0, -0.08 * route)
observation: index
sight: 1
max_steps: = max(200, 4 * cells)
