"""What crosses Redis: the keys, the audio chunks going in and the events coming out."""

FORMAT_VERSION = 1

FIELD = b"msg"
"""The one field of every stream entry. It holds a msgpack map."""
