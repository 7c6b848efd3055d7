# Stacked on `timed`: the second step of the shipped model. It goes on from the first with every clip.
trainer:
  max_epochs: 12
  precision: bf16-mixed
  limit_val_batches: 0  # nothing is held out to choose on, so the last weights stand
model:
  init_from: ???
  learning_rate: 0.002
optimizer:
  init_args: {bfloat16: true}
data:
  holdout: false
  seed: 1
  train_size: 8000
  test_size: 10
evaluation:
  condition_size: 0
  trial_size: 10
