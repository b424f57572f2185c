agent:
  alpha: 0.001
  gamma: 0.99
  # On small images, dense layers that skip dark pixels are several times as fast.
  network: = "cnn" if features > 10000 else "mlp"
  anchor: = marker
  hidden: [192, 128]
  steps_per_update: 8
  target_every: = 4 * steps_per_update
  target_rate: 0.5
  # Long returns from old play hold back a policy that keeps improving. Shorter ones need a quicker
  # target network to carry a far reward back.
  n_step: 4
  advantage: 0.6
  replay_size: = max(1000, min(1000000, 2e9 // features))
