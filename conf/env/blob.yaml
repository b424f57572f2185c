_target_: rlcli.envs.blob.Blob
name: blob
size: 10
moving: false
step_reward: -1.0
food_reward: 25.0
enemy_reward: -300.0
observation: ${tuned:image}
max_steps: 200

tuned:
  tabular:
    env: {observation: offsets}
    limit: = max(100000, 15 * side ** 7 if image else 160 * (2 * side - 1) ** 4) * (4 if moving else 1)
    agent:
      alpha: = 0.05 if moving else 0.5
      alpha_decay: = 0.98 if moving else 0.0
      gamma: 0.95
    policy: {temperature: 1.0}
    eval: {episodes: 10000, curve_episodes: 200}
    sweep: {trials: 40, seeds: 2, race_seeds: 4, finalists: 2, test_seeds: 6}
  dqn:
    limit: = max(50000, (2000 if image else 6000) * side ** 2) * (5 if moving else 1)
    agent:
      alpha: = 0.001 if image else 0.002
      alpha_decay: 0.98
      gamma: = 0.8 if moving else 0.9
      network: mlp
      one_hot: true
      centre: = image
      batch_size: = (128 if image else 256) * (2 if moving else 1)
      steps_per_update: = (32 if image else 64) * (4 if moving else 1)
      replay_size: = 1000000 if moving and not image else 100000
      target_every: = 10000 if moving else 1000
      loss: squared
      reward_scale: 0.04
      # A still enemy can always be avoided, so its true cost does not matter. A moving one is a risk.
      reward_clip: = 4.0 if moving else 1.0
      advantage: = 0.8 if moving else 0.0
    policy: {temperature: 0.02}
    eval: {episodes: 10000, curve_episodes: 100}
    optimizer: {slices: 8}
    sweep: {trials: 24, seeds: 1, race_seeds: 2, finalists: 2, test_seeds: 4}
