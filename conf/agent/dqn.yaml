_target_: rlcli.agents.dqn.settings.DQN
name: dqn
alpha: ${tuned:0.001}
alpha_decay: ${tuned:0.0}
gamma: ${tuned:0.99}
network: ${tuned:auto}
hidden: ${tuned:[64, 64]}
channels: ${tuned:[16, 16]}
kernels: ${tuned:[3]}
strides: ${tuned:[1, 2]}
padding: ${tuned:true}
memory: ${tuned:32}
sequence: ${tuned:16}
burn_in: ${tuned:'= sequence // 4'}
frames: ${tuned:1}
dueling: ${tuned:false}
layer_norm: ${tuned:false}
one_hot: ${tuned:false}
normalise_inputs: false
centre: ${tuned:false}
contrast: ${tuned:[1.0]}
batch_size: ${tuned:128}
num_envs: ${tuned:64}
steps_per_update: ${tuned:32}
replay_size: ${tuned:100000}
learning_starts: ${tuned:'= min(1000, limit // 10)'}
target_every: ${tuned:1000}
target_rate: ${tuned:1.0}
double: ${tuned:false}
n_step: ${tuned:1}
n_step_cut: false
priority: ${tuned:0.0}
importance: ${tuned:0.4}
gradient_clip: ${tuned:null}
loss: ${tuned:huber}
normalise_rewards: false
reward_scale: ${tuned:1.0}
reward_clip: ${tuned:null}
advantage: ${tuned:0.0}
advantage_clip: ${tuned:1.0}
exploring_starts: ${tuned:0.0}
exploring_steps: ${tuned:10}
cuda_graph: false

search:
  alpha: {low: = alpha / 10, high: = alpha * 10, scale: log}
  gamma: {low: 0.8, high: 0.9999, scale: logit}
