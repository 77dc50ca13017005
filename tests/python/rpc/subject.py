"""What the suite tests: Muster, or PyTorch where RPC_UNDER_TEST=torch. No other file chooses."""

import importlib.util
import os

IS_MUSTER = {"muster": True, "torch": False}[os.environ.get("RPC_UNDER_TEST", "muster")]
HAS_TORCH = importlib.util.find_spec("torch") is not None

if IS_MUSTER:
    from muster import rpc
    from muster.rpc import Future
else:
    from torch.distributed import rpc
    from torch.futures import Future

PATIENCE = 120  # seconds, for what is sure to happen


def remote_type(kind):
    """What a caller may catch for a remote `kind`. PyTorch makes most into RuntimeError."""
    return kind if IS_MUSTER or kind in (ValueError, TypeError) else (kind, RuntimeError)


__all__ = ["HAS_TORCH", "IS_MUSTER", "PATIENCE", "Future", "remote_type", "rpc"]
