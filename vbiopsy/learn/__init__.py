"""What every training shares: the loop, checkpoints, optimizers, weights and pixels."""
