# The paper's captioner: CNN, RNN encoder, one vector, RNN decoder.
model:
  class_path: sonoform.lightning_modules.captioner.reference.ReferenceModule
evaluation:
  class_path: sonoform.lightning_modules.captioner.reference.ReferenceEvaluation
