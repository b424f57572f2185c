defaults:
  - maze

_target_: rlcli.envs.changing_maze.ChangingMaze
name: changing_maze
first_layout: gap_right
layout: gap_left
change_at: 1000
