# The default: a small BiLSTM that sees repetition. A fold of RWC takes a few minutes on two cores.
# It is what the classes' own defaults give, so that any network of yours can take its place.
