# Its values come from conf/preset. One that is written here would hold in every game.
defaults:
  - family: table

_target_: rlcli.agents.tabular.Tabular
name: tabular
