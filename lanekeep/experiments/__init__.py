"""Work that chains collecting, training and scoring."""
