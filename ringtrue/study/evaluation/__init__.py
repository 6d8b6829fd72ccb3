"""The paper's study: how fast, how sure, and where it breaks."""
