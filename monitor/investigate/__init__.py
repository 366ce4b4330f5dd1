"""Answers what on-call asks next: where, which cases, at what threshold."""
