# The clip library at a GPU's size, with the pretrained CNN for the reference captioner.
trainer:
  max_epochs: 8
when:
  MixtureData:
    data: {train_size: 18000, validation_size: 300, test_size: 2000, batch_size: 32}
  CaptionEvaluation:
    evaluation: {condition_size: 300}
  ReferenceModule:
    model: {cnn: timm/resnet18.a1_in1k, hidden: 256, identify_epochs: 1}
  SoundscapeData:
    data: {train_size: 18000, validation_size: 320, test_size: 2000, batch_size: 32}
