_target_: rlcli.envs.pong.Pong
name: pong
presets: pong
rho: 1.0
left: learn
right: learn
share: false
height: 10
width: 12
glance: 0.125
points: 21
serve_wait: 500
frame_skip: 1
observation: state
max_steps: = 20000 // frame_skip
