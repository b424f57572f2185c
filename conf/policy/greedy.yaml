_target_: rlcli.policies.greedy.Greedy
name: greedy
