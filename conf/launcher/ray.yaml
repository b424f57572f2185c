_target_: rlcli.runner.ray_launcher.Ray
name: ray
address: null
retries: 10
