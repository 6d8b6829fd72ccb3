"""The decider: asyncio actors that turn Redis partitions into events. No Ray."""
