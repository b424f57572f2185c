_target_: rlcli.envs.outside.gym.Gym
name: gym
id: ${tuned:CartPole-v1}
kwargs: {}
bins: null
bin_low: = low
bin_high: = high
max_steps: = time_limit
use_table: true

tuned:
  tabular:
    env: {id: FrozenLake-v1}
    limit: = max(10000000, 10000 * states) if compiled else 300000
    agent:
      alpha: = 0.1 if slippery else 1.0
      alpha_decay: = 0.99 if slippery else 0.0
      gamma: 0.99
    eval:
      episodes: = 20000 if compiled else 100
      curve_episodes: = 200 if compiled else 5
  dqn:
    limit: = 2000000 if atari else 100000
    agent:
      alpha: = 0.0001 if atari else 0.002
      alpha_decay: = 0.0 if atari else 1.0
      hidden: = [512] if atari else [64, 64]
      channels: = [32, 64, 64] if atari else [16, 16]
      kernels: = [8, 4, 3] if atari else [3]
      strides: = [4, 2, 1] if atari else [1, 2]
      padding: = not atari
      frames: = 4 if atari else 1
      one_hot: = finite
      batch_size: = 32 if atari else 128
      num_envs: = 4 if atari else 16
      steps_per_update: = 4 if atari else 16
      learning_starts: = min(10000 if atari else 1000, limit // 10)
      target_every: = 1000 if atari else 250
      double: true
      n_step: 3
      reward_clip: = 1.0 if atari else None
    eval:
      episodes: = 5 if atari else 20000 if compiled else 50
      curve_episodes: = 1 if atari else 200 if compiled else 2
