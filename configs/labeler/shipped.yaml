# The model in the wheel: `make sections-model`. Only the test songs of fold 0 are left out.
trainer:
  max_epochs: 16
data:
  vocabulary: seven
  final: true
  batch_size: 8
model:
  network:
    class_path: FormLabeler
    init_args: {width: 80, layers: 3, members: 3, dropout: 0.2}
when:
  rwc-midi:
    data:
      fonts: [/usr/share/sounds/sf2/FluidR3_GM.sf2, /usr/share/sounds/sf2/TimGM6mb.sf2]
