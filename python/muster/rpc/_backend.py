"""Apart from the rest, because `enum` is slow to import and few programs name a backend."""
import enum


class BackendType(enum.Enum):
    """Chooses nothing here: MUSTER_TRANSPORT does."""

    TENSORPIPE = enum.auto()
