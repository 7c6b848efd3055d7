# The tracker in the wheel: `make beats-model`. docs/beats.md describes the data.
trainer:
  max_epochs: 6
  check_val_every_n_epoch: 6  # so few pieces would choose a checkpoint by chance
  precision: bf16-mixed
model:
  lr_scheduler:
    class_path: sonoform.lightning_modules.beats.LateFall
    init_args: {warm_up: 0.14166667}  # 425 steps
data:
  fonts:
    - /usr/share/sounds/sf2/FluidR3_GM.sf2
    - /usr/share/sounds/sf2/TimGM6mb.sf2
    - /usr/share/sounds/sf3/MuseScore_General_Lite.sf3
  held_out:
    # Charted tracks by artist, band pieces by piece, and whole kinds of noise.
    - azali-*
    - kommisar-*
    - sevish-*
    - musicdelta-britpop.*
    - musicdelta-hendrix.*
    - musicdelta-rockabilly.*
    - children_playing/*
    - crow/*
    - frog/*
    - laughing/*
    - stream/*
    - thunderstorm/*
  doubtful_bars: [ok-cheez-*]
  left_out:
    - RWC_P0?1.mid  # the section model's test songs
    - oxoplasmap-*  # charted at 280 beats a minute
    # Clips that may have a pulse.
    - acoustic_guitar/*
    - bass_drum/*
    - clock_alarm/*
    - clock_tick/*
    - drums/*
    - electric_guitar/*
    - footsteps/*
    - hammer/*
    - hand_saw/*
    - hi_hat/*
    - horse/*
    - jackhammer/*
    - clips/music/*
    - piano/*
    - snare_drum/*
    - train/*
    - washing_machine/*
