"""Everyday sounds for the captioners."""
