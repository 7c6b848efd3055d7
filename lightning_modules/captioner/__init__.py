"""Training and scoring the captioners."""
