"""A whole cluster on this machine, confined to loopback."""
