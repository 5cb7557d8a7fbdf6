"""The errors that ortview raises on purpose."""


class OrtviewError(Exception):
    """Unusable input or arguments. The message names the cause and what to try."""


class Cancelled(Exception):
    """Raised by a progress callback to stop a load."""
