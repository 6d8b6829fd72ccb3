"""Prometheus metrics: those of a namespace, read from Redis, and those of one process."""
