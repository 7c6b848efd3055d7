"""The commands that score models and put runs together."""
