"""What every experiment shares: settings, run folders, checkpoints, tracking and reports."""
