# DQN as Mnih et al. (2015) gave it, but with Adam. These values hold in every game.
defaults:
  - family: network

_target_: rlcli.agents.dqn.settings.DQN
name: dqn_2015
default_policy: epsilon_greedy
alpha: 0.0005
alpha_decay: 0.0
gamma: 0.99
dueling: false
layer_norm: false
normalise_inputs: false
centre: false
anchor: null
contrast: [1.0]
batch_size: 32
num_envs: 4
steps_per_update: 4
replay_size: 100000
target_every: 1000
target_rate: 1.0
double: false
n_step: 1
n_step_cut: false
loss: huber
normalise_rewards: false
reward_scale: 1.0
reward_clip: null
advantage: 0.0
exploring_starts: 0.0

# With nothing scaled from the data, these matter as much as alpha and gamma do.
search:
  alpha_decay: {low: 0.0, high: 1.0}
  target_every: {low: 100, high: 10000, scale: log}
  reward_scale: {low: 0.01, high: 10.0, scale: log}
