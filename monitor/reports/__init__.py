"""Renders pages and email reports from tallies."""
