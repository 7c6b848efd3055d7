"""Music with known beats, and sound with none, mixed into examples for the beat tracker."""
