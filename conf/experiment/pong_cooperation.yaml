# @package _global_
# From rivalry to cooperation, as in Tampuu et al. (2017).
defaults:
  - override /env: pong

env:
  rho: [1.0, 0.75, 0.5, 0.25, 0.0, -0.25, -0.5, -0.75, -1.0]
seeds: 3
