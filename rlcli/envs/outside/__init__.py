"""Other people's environments as games: Gymnasium's and PettingZoo's."""
