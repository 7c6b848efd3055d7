# Shibata et al. (2020a) as published. It needs a GPU. The frame rate, gamma and batch size are not given there.
patience: 30
trainer:
  max_epochs: 300
  gradient_clip_val: null
data:
  front_end: mel
  batch_size: 1
model:
  network:
    class_path: MelLabeler
    init_args: {width: 2048}
  gamma: 2
  optimizer: SGD
  learning_rate: 0.001
evaluation:
  hhsmm: paper
