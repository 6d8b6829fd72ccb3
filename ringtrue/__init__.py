"""Synthetic-voice detection for live calls: the engine, the wire format and the client."""
