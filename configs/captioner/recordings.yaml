# The detector, on recordings with timed labels under --root. Sized for a CPU.
trainer:
  max_epochs: 8
  gradient_clip_val: 2.0
model:
  class_path: sonoform.lightning_modules.captioner.recordings.RecordingsModule
data:
  class_path: sonoform.datamodules.sounds.recording_data.RecordingData
evaluation:
  class_path: sonoform.lightning_modules.captioner.recordings.RecordingsEvaluation
