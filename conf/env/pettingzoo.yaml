_target_: rlcli.envs.outside.zoo.Zoo
name: pettingzoo
id: ${tuned:sisl/pursuit-v6}
kwargs: {}
bins: null
bin_low: = low
bin_high: = high
channels: auto
max_steps: = time_limit
first: learn
others: ${tuned:learn}
teams: ${tuned:true}
share: true
rho: null

tuned:
  tabular:
    env: {id: classic/rps-v2}
    limit: 50000
    eval:
      episodes: null
      steps: = min(max(2000, limit // 10), 10000000)
      curve_episodes: 5
    sweep: {trials: 12, seeds: 1, race_seeds: 1, finalists: 2, test_seeds: 2}
  # For Atari games, the network and most settings are those of Mnih et al. (2015).
  dqn:
    limit: = 2000000 if atari else 20000
    agent:
      alpha: = 0.0001 if atari else 0.002 if sisl_pursuit else 0.001
      alpha_decay: = 0.0 if atari else 0.99
      gamma: = 0.99 if atari else 0.6 if sisl_pursuit else 0.95
      network: = "cnn" if image and features > 1000 else "mlp"
      hidden: = [512] if atari else [64, 64]
      channels: = [32, 64, 64] if atari else [16, 16]
      kernels: = [8, 4, 3] if atari else [3]
      strides: = [4, 2, 1] if atari else [1, 2]
      padding: = not atari
      frames: = 4 if atari else 1
      one_hot: = finite
      batch_size: = 32 if atari else 128
      num_envs: 4
      steps_per_update: = 4 if atari else 1
      learning_starts: = min(10000 if atari else 1000, limit // 10)
      target_every: = 1000 if atari else 250
      double: true
      n_step: = 1 if sisl_pursuit else 3
      dueling: = not atari
      contrast: = [2.0] if sisl_pursuit else [1.0]
      # There, each agent's small reward for touching an evader is drowned by the team's catches,
      # unless the loss is steep for the first and linear for the second.
      loss: = "huber" if atari or sisl_pursuit else "squared"
      reward_scale: = 30.0 if sisl_pursuit else 1.0
      reward_clip: = 1.0 if atari else None
    eval:
      episodes: null
      steps: = min(max(2000, limit // 20), 10000000)
      every: = max(1, budget // 10)
      curve_episodes: 1
    sweep: {trials: 8, seeds: 1, race_seeds: 1, finalists: 2, test_seeds: 2}
