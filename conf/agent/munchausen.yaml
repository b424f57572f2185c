defaults:
  - family: network

_target_: rlcli.agents.munchausen.Munchausen
name: munchausen
tau: 0.03
bonus: 0.9
bonus_clip: 1.0
