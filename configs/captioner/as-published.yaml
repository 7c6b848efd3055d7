# Stacked on `paper`: the published design, with none of our changes. Its CNN trains in both stages, and its
# second stage has no loss but the caption's. It needs a GPU; benchmarks/paper_captioner.py has a smaller one.
model:
  cnn: timm/resnet18.a1_in1k
  identify_weight: 0
optimizer:
  class_path: AdamW
  init_args: {lr: 0.002}
data:
  batch_size: 8
