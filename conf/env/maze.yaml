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
sight: 1
max_steps: = max(200, 4 * cells)

# `floor` is the number of cells that can be walked on.
tuned:
  tabular:
    limit: = min(max(150000, (36 if slippery else 12) * floor ** 2), 1e10)
    agent:
      alpha: = 0.1 if slippery else 1.0
      alpha_decay: = 0.9 if slippery else 0.0
      gamma: = 1 - 1 / max(1000, 2 * floor)
    policy:
      temperature: 0.02
    eval:
      episodes: = min(1000, max(20, 2e8 // max_steps)) if slippery else 20
      curve_episodes: = min(20, max(1, 1e7 // max_steps)) if slippery else 1
    sweep: {trials: 500, seeds: 5, race_seeds: 160, finalists: 6, test_seeds: 40}
  dqn:
    limit: = 8000 * floor if view else max(150000, 75 * floor ** 1.75) * (1.5 if slippery else 1)
    agent:
      alpha: = 0.003 if view else 0.0005
      alpha_decay: 0.99
      network: = "lstm" if view else "mlp"
      channels: = [8] if view else [16, 16]
      memory: = 8 if network == "conv_lstm" else 32
      centre: = image
      gamma: = 1 - 1 / (max(20, floor) if view else max(100, floor / 2))
      batch_size: = 32 if view else 64 if image else 256
      num_envs: = 32 if view else 64
      steps_per_update: 64
      replay_size: = max(100000, 200 * floor)
      target_every: = 1000 if view else 512
      n_step: = 2 if view else 1
      contrast: = [3.0] if view else [1.0]
      advantage: = 0.5 if view else 0.98
      advantage_clip: = 0.3 if slippery else 2.0
      exploring_starts: = 0.5 if view else 0.9
      exploring_steps: = 30 if view else 10
    policy:
      epsilon: 0.3
      temperature: 1.0
    eval:
      episodes: = min(1000, max(20, 2e8 // max_steps)) if slippery else 20
      curve_episodes: = min(20, max(1, 1e7 // max_steps)) if slippery else 1
    optimizer: {slices: 8}
    sweep: {trials: 32, seeds: 2, race_seeds: 16, finalists: 2, test_seeds: 8}
