"""What every protocol shares: the round around it, its messages and the model of a level."""
