defaults:
  - family: network

_target_: rlcli.agents.qr_dqn.QRDQN
name: qr_dqn
quantiles: 16
dueling: false
loss: huber
