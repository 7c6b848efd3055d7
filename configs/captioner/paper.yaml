# The paper's test of the reference captioner, on the clip library: 41 classes and 2,000 mixtures.
# They are the classes with the most source recordings, and ties go by name.
data:
  classes: [airplane, breathing, brushing_teeth, can_opening, car_horn, cat, children_playing, chirping_birds,
    church_bells, clapping, clock_alarm, clock_tick, coughing, cow, crickets, crying_baby, dog,
    door_wood_knock, drilling, drinking_sipping, engine, footsteps, glass_breaking, gunshot, hen,
    keyboard_typing, laughing, mouse_click, music, pouring_water, rain, rooster, sea_waves, sheep, siren,
    sneezing, snoring, speech, toilet_flush, water_drops, wind]
  validation_size: 400
  test_size: 2000
optimizer:
  class_path: Muon
  init_args: {bfloat16: true}
evaluation:
  condition_size: 0
  shipped: true
