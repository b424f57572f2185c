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
    limit: = 50000000
    agent: {alpha: 0.5, gamma: 0.95}
    eval: {episodes: 10000, curve_episodes: 200}
  dqn:
    limit: = 1000000
    agent:
      gamma: 0.9
      reward_scale: 0.04
      reward_clip: 1.0
    eval: {episodes: 10000, curve_episodes: 100}
