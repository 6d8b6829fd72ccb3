"""The one exception that is meant for users' eyes."""


class RingtrueError(Exception):
    """A fault the user can mend. Its message names the cause and the remedy."""
