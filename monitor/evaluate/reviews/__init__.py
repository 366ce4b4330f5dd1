"""Review samples: drawing them, and weighing their verdicts beside all other labels."""
