"""Annotated songs for the labeler."""
