# About half a minute on two cores, with nothing to download.
trainer:
  max_epochs: 8
when:
  MixtureData:
    data: {scene: tidy, class_views: 0, train_size: 2000, validation_size: 100, test_size: 500, batch_size: 32}
  CaptionEvaluation:
    evaluation: {condition_size: 50}
  ReferenceModule:
    model:
      cnn: texture
      hidden: 128
      # In so few steps, AdamW does not learn the order of four or five sounds.
      optimizer: {class_path: Muon, init_args: {bfloat16: true}}
      learning_rate: 0.008
      weight_decay: 0.05
      lr_scheduler: Trapezoid
  SoundscapeData:
    data: {train_size: 320, validation_size: 48, test_size: 100, batch_size: 8}
