"""What a phone network does to speech: codecs and packet loss."""
