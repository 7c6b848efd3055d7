# Stacked on `paper`: the published design, with none of our changes. Its CNN trains in both stages, and its
# second stage has no loss but the caption's. It needs a GPU; benchmarks/paper_captioner.py has a smaller one.
model:
  cnn: timm/resnet18.a1_in1k
  identify_weight: 0
# Written out in full, so that the optimisation stays the same when model.cnn is changed.
optimizer:
  class_path: AdamW
  init_args: {lr: 0.002, betas: [0.9, 0.98], weight_decay: 0.05}
lr_scheduler: Trapezoid
data:
  batch_size: 8
