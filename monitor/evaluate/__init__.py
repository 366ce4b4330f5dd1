"""Turns predictions and labels into tallies, and tallies into counts and ratios."""
