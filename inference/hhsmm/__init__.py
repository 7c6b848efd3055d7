"""The hierarchical hidden semi-Markov model of song form."""
