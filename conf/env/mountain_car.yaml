_target_: rlcli.envs.mountain_car.MountainCar
name: mountain_car
presets: mountain_car
max_steps: 1000
