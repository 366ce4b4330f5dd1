"""Judges tallies against floors and history: breaches and alerts."""
