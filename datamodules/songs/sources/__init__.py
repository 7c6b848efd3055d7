"""One reader for each song data set."""
