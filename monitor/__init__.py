"""Know that a production fraud or spam model still works."""
