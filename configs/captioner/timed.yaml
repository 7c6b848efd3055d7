# The captioner that gives times: a segmenter, and a classifier on pretrained encoders.
data:
  scene: real
  seconds: 14
model:
  class_path: sonoform.lightning_modules.captioner.timed.TimedModule
evaluation:
  class_path: sonoform.lightning_modules.captioner.timed.TimedEvaluation
