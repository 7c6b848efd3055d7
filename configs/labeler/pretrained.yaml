# Fine-tune a model that was trained on Billboard alone: give its file as --model.init_from.
trainer:
  max_epochs: 10
model:
  learning_rate: 0.004
  init_from: ???
