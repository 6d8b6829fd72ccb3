"""Plays real speech into a cluster of its own, on loopback, and checks what comes out."""
