"""The one backend. Few programs name it, and `enum` is slow to import, so this loads on demand."""
import enum


class BackendType(enum.Enum):
    """Chooses nothing here: MUSTER_TRANSPORT does."""

    TENSORPIPE = enum.auto()
