"""What must be prepared before a bind."""
