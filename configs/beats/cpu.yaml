# About five minutes on one core, after rendering.
trainer:
  max_epochs: 6
