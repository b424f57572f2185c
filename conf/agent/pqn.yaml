# A rollout is `n_step` steps of each environment. Four epochs on it follow, and then the target
# network becomes the one that plays the next.
defaults:
  - family: network

_target_: rlcli.agents.pqn.PQN
name: pqn
layer_norm: true
batch_size: 64
num_envs: 16
steps_per_update: = 16 * num_envs
gradient_steps: = max(1, 4 * steps_per_update // batch_size)
replay_size: = steps_per_update
learning_starts: 0
target_every: = steps_per_update
target_rate: 1.0
n_step: = max(1, steps_per_update // num_envs)
n_step_cut: false
trace_decay: 0.65
loss: squared
