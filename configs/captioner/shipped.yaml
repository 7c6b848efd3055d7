# Stacked on `timed`: the second step of the shipped model. It goes on from the first with every clip.
trainer:
  max_epochs: 12
  precision: bf16-mixed
model:
  init_from: ???
  learning_rate: 0.002
optimizer:
  init_args: {bfloat16: true}
data:
  holdout: false
  seed: 1
  train_size: 8000
  validation_size: 64
  test_size: 10
evaluation:
  condition_size: 0
  trial_size: 10
