"""What the reader refuses, whatever the source."""

MAX_HOURS = 4
MAX_SECONDS = MAX_HOURS * 3600
TOO_LONG = f"longer than the limit of {MAX_HOURS} hours; split it first"
RATES = range(1_000, 768_001)  # Hz
