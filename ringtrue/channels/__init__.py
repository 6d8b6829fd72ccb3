"""What a phone network does to speech: codecs and packet loss."""

from ringtrue.channels.channel import Channel
from ringtrue.channels.spelling import parse_channel

__all__ = ["Channel", "parse_channel"]
