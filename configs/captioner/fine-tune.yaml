# Your own classes in minutes: a new classifier, and the shipped segmenter briefly trained on your clips.
trainer:
  max_epochs: 2
data:
  scene: real
  seconds: 14
  train_size: 400
model:
  class_path: sonoform.lightning_modules.captioner.timed.TimedModule
  init_from: shipped
  views: 16
  learning_rate: 0.0003
evaluation:
  class_path: sonoform.lightning_modules.captioner.timed.TimedEvaluation
