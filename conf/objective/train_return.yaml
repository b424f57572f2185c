_target_: rlcli.search.objectives.online.TrainReturn
name: train_return
