# The detector in the wheel: `make voice-model`. docs/voice.md describes the data.
trainer:
  max_epochs: 21
  check_val_every_n_epoch: 21  # so few recordings would choose a checkpoint by chance
  precision: bf16-mixed
data:
  # The beat tracker's sound fonts, so that the two share renderings in the cache.
  fonts:
    - /usr/share/sounds/sf2/FluidR3_GM.sf2
    - /usr/share/sounds/sf2/TimGM6mb.sf2
    - /usr/share/sounds/sf3/MuseScore_General_Lite.sf3
  composed: 420
  speech: [speech/*, fillets-ng-data-nl/*]
  notes: [acoustic_guitar/*, cello/*, clarinet/*, electric_guitar/*, flute/*, piano/*, saxophone/*, trumpet/*, violin_or_fiddle/*]
  drums: [bass_drum/*, hi_hat/*, snare_drum/*]
  calls: [car_horn, cat, chirping_birds, cow, crowd, crying_baby, dog, door_wood_creaks, duck, hen, insects, laughing, owl, pig,
    scream, seagull, siren]
  held_out:
    # Singers, pieces and artists.
    - gtsinger-kr*
    - makam-barbaros-*
    - vocadito-*
    - musicdelta-britpop.*
    - musicdelta-hendrix.*
    - musicdelta-rockabilly.*
    - azali-*
    - kommisar-*
    - sevish-*
    # Whole sources of music and of speech.
    - hyperrogue-music/*
    - asterisk-moh-opsound-wav/*
    - common_voice_*
    # Whole kinds of sound, most of them pitched.
    - children_playing/*
    - crow/*
    - frog/*
    - rooster/*
    - sheep/*
    - stream/*
    - thunderstorm/*
  left_out:
    - RWC_P0?1.mid  # the section model's test songs
    - hr-savino-*  # FFmpeg cannot read their headers
    # Cuts of the games' music, which is heard whole. The rest of that folder is street music.
    - music/asteri-*
    - music/drascu-*
    - music/hyperr-*
    - music/singul-*
    # Clips that are neither clearly music nor clearly not.
    - beep/*
    - church_bells/*
    - doorbell/*
    - double_bass/*
    - drums/*
    - clips/singing/*
    - telephone/*
