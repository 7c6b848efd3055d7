# The paper's mel BiLSTM, narrow enough for a CPU and with Muon.
trainer:
  max_epochs: 8
data:
  front_end: mel
model:
  network:
    class_path: MelLabeler
    init_args: {width: 64}
  gamma: 2
  learning_rate: 0.003
