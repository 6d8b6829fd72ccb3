"""All that a decider keeps in Redis."""
