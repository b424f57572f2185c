_target_: rlcli.envs.pursuit.Pursuit
name: pursuit
presets: pursuit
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
max_steps: = max(100, 5 * route)
