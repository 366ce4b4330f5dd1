"""The long-running process: the schedule and the live pages."""
