"""Sends the notices and reports that channels are owed."""
