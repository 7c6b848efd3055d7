# Add your classes to the shipped model, in about a minute. Every clip trains; --data.holdout=true keeps some to score on.
trainer:
  max_epochs: 1
model:
  class_path: sonoform.lightning_modules.captioner.new_classes.NewClassesModule
  init_from: shipped
data:
  class_path: sonoform.datamodules.sounds.soundscape_data.SoundscapeData
  holdout: false
  train_size: 800
  validation_size: 16
  test_size: 20
  batch_size: 4
evaluation:
  class_path: sonoform.lightning_modules.captioner.new_classes.NewClassesEvaluation
  condition_size: 0
  trial_size: 0
