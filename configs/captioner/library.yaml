# Stacked on `timed`: the first step of the shipped model, whose scores stand in the docs.
# Whole collections and whole classes are kept out, so that it is calibrated and scored on what it never heard.
trainer:
  max_epochs: 11
  precision: bf16-mixed
optimizer:
  init_args: {bfloat16: true}
data:
  train_size: 8000
  validation_size: 320
  core: [acoustic_guitar, bass_drum, cello, chainsaw, clarinet, clock_tick, crackling_fire, crying_baby, dog,
    double_bass, flute, helicopter, hi_hat, rain, rooster, saxophone, sea_waves, snare_drum, sneezing,
    violin_or_fiddle]
  left_out: [can_opening, drawer, hand_saw, jackhammer, keys, page_turn, telephone, throat_clearing]
  validation_origins: [Antum game, Common Voice, DynamicSurroundings, RedEclipse2, Scratch 1.4, Stendhal, UFOAI,
    UnknownHorizons, animal-voice, focus-valley, hyperrogue-music]
  test_origins: [BigSoundBank, FLEURS, IBM MAX samples, MegaGlest, MinetestAmbience, OpenRCT2, OpenSFX,
    Opsound music, SuperTuxKart, alarm-clock soundscapes, ambient-engine, quietsleep, sms-tools]
evaluation:
  condition_size: 200
