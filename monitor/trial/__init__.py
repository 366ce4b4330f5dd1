"""Trying a config before it goes live, with the code of a run and a temporary database. Nothing is stored or sent."""
