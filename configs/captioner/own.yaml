# Stacked on `fine-tune`: a model that names only your classes, and calls every other sound unknown.
model:
  only_own: true
