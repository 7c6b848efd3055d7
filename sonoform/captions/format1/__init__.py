"""The timed captioner of format 1 model files. It is not trained any more, and its answers are fixed."""
