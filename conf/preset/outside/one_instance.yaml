# Each further instance would need a process, and perhaps a licence.
agent: {num_envs: 1}
