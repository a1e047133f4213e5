"""Which measurement first, then which, and when to stop."""
