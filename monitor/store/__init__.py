"""All SQL on our own tables."""
