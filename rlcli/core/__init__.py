"""What every learner shares: the collector, the replay buffer and the learning loops."""
