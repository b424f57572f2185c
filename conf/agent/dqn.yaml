# Its values come from conf/preset. One that is written here would hold in every game.
defaults:
  - family: network

_target_: rlcli.agents.dqn.settings.DQN
name: dqn
