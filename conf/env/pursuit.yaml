_target_: rlcli.envs.pursuit.Pursuit
name: pursuit
layout: null
size: 11
layout_seed: 0
loops: 0.5
evaders: 1
pursuers: 2
evader: learn
pursuer: random
share: true
head_start: 5
step_reward: -0.01
goal_reward: 1.0
# Worse than walking the route four times, so that being caught early is never the best plan.
caught_reward: = min(-1.0, -0.04 * route)
observation: ${tuned:image}
max_steps: = max(100, 5 * route)

tuned:
  tabular:
    env: {observation: compact}
    limit: = 300000 * floor
    agent: {alpha: 0.2, alpha_decay: 0.98, gamma: 0.98}
    policy: {temperature: 0.02}
    eval: {episodes: 2000, curve_episodes: 200}
    sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
  dqn:
    limit: = (12000 if image else 25000) * floor
    agent:
      alpha: 0.001
      alpha_decay: 0.98
      gamma: = 0.9 if chasing else 0.97
      network: mlp
      one_hot: true
      centre: = image
      batch_size: 128
      steps_per_update: 64
      target_every: 2000
      advantage: 0.4
      # A fleeing evader is almost never caught by chance, unless it starts in a corner.
      exploring_starts: = 0.9 if chasing else 0.5
      priority: = 0.6 if chasing else 0.0
      loss: = "squared" if chasing else "huber"
    policy: {temperature: 0.02}
    eval: {episodes: 2000, curve_episodes: 100}
    sweep: {trials: 16, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
