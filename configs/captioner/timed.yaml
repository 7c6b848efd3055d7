# The detector, which hears several sounds at once and gives their times.
trainer:
  gradient_clip_val: 2.0
model:
  class_path: sonoform.lightning_modules.captioner.detector.DetectorModule
data:
  class_path: sonoform.datamodules.sounds.soundscape_data.SoundscapeData
evaluation:
  class_path: sonoform.lightning_modules.captioner.detector_evaluation.DetectorEvaluation
when:
  demo:  # which downloads nothing
    model: {pretrained: false}
