"""Many files: finding them, analysing them once, and keeping track of what was written."""
