"""Training and scoring the section labeler."""
