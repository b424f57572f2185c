_target_: rlcli.envs.outside.gym.Gym
name: gym
id: ${tuned:CartPole-v1}
kwargs: {}
bins: null
bin_low: = low
bin_high: = high
channels: auto
max_steps: = time_limit
use_table: null

# `compiled`: play comes from the environment's own transition table.
# `exact`: so does evaluation, as the table is Gymnasium's own.
# `tiny`: an observation is at most four real numbers.
tuned:
  tabular:
    env: {id: FrozenLake-v1}
    limit: = min(400000 * states, 30000000 if slippery else 3000000) if compiled else 300000
    agent:
      alpha: = 0.1 if slippery else 1.0
      alpha_decay: = 1.0 if slippery else 0.0
      gamma: = 0.995 if compiled else 0.99
    policy:
      epsilon: = 0.3 if compiled else 0.05
    eval:
      episodes: = (20 if one_start and not slippery else 20000) if exact else None
      curve_episodes: = 200 if exact else 5
    sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
  # For Atari games, the network and most settings are those of Mnih et al. (2015).
  dqn:
    limit: = 2000000 if atari else 50000 if tiny else 400000 if compiled else 250000
    agent:
      alpha: = 0.0001 if atari else 0.001 if image else 0.004 if tiny else 0.002
      alpha_decay: = 0.0 if atari else 1.0
      hidden: = [512] if atari else [64, 64]
      channels: = [32, 64, 64] if atari else [16, 16]
      kernels: = [8, 4, 3] if atari else [3]
      strides: = [4, 2, 1] if atari else [1, 2]
      padding: = not atari
      frames: = 4 if atari else 1
      one_hot: = finite
      batch_size: = 32 if atari else 128
      num_envs: = 4 if atari else 32 if tiny or finite else 16
      steps_per_update: = 4 if atari else 32 if tiny or finite else 16
      learning_starts: = min(10000 if atari else 1000, limit // 10)
      target_every: = 1000 if atari else 512 if tiny or finite else 1024
      double: = atari or finite
      n_step: = 3 if atari else 1 if finite else 16 if tiny else 8
      loss: = "huber" if atari else "squared"
      reward_scale: = 2 / max(2, min(largest_reward, 20)) if atari or finite else 0.1
      reward_clip: = 1.0 if atari else None
      advantage: = 0.7 if finite else 0.0
      exploring_starts: = 0.5 if compiled else 0.0
    policy:
      epsilon: = 0.05 if atari else 0.3 if tiny or finite else 0.1
      duration: = max(1, (limit if unit == "step" else episodes or limit // max_steps) // (2 if tiny or finite else 8))
    eval:
      episodes: = (20 if one_start and not slippery else 20000) if exact else None
      steps: = min(limit // 20 if atari else max(20000, limit // 5), 10000000)
      every: = max(1, budget // 10)
      curve_episodes: = 1 if atari else 200 if exact else 2
    sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
