# @package _global_
# A slippery maze with traps and several routes, where the settings matter.
defaults:
  - override /env: maze

env:
  layout: marsh
  slip: 0.4
  max_steps: 120
