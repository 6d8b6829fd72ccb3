"""From bytes and files to gated speech at 16 kHz."""
