_target_: rlcli.runner.launcher.Local
name: local
