_target_: rlcli.envs.pong.Pong
name: pong
rho: 1.0
left: learn
right: learn
share: false
height: 10
width: 12
glance: 0.125
points: 21
serve_wait: 500
frame_skip: 1
observation: state
max_steps: = 20000 // frame_skip

tuned:
  tabular:
    limit: = 500 * states
    agent: {alpha: 0.2, alpha_decay: 0.95, gamma: 0.98}
    policy: {temperature: 0.01}
    eval: {episodes: 50, curve_episodes: 10, stats_epsilon: 0.01}
    sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
  dqn:
    limit: = 900 * sqrt(states) * (4 if self_play else 3)
    agent:
      alpha: 0.001
      alpha_decay: 0.98
      gamma: 0.97
      network: mlp
      one_hot: true
      batch_size: 256
      steps_per_update: 64
      target_every: 2000
      n_step: 3
    policy: {temperature: 0.01}
    eval: {episodes: 20, curve_episodes: 10, stats_epsilon: 0.01}
    sweep: {trials: 16, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
