# Stacked on `paper`: the published design, with none of our changes. Its CNN trains in both stages, and its
# second stage has no loss but the caption's. It is sized for about an hour on a core that has bfloat16.
trainer:
  precision: bf16-mixed
model:
  cnn: timm/resnet18.a1_in1k
  identify_epochs: 2
  identify_weight: 0
optimizer:
  class_path: AdamW
  init_args: {lr: 0.002}
data:
  train_size: 6000
  batch_size: 8
