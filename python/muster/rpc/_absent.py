"""The errors for what PyTorch offers and Muster does not."""


def _refuse(feature: str, remedy: str) -> NotImplementedError:
    return NotImplementedError(f"muster.rpc does not support {feature}; {remedy}")


def autograd() -> NotImplementedError:
    return _refuse("distributed autograd", "run backward() on each worker, and send the gradients")


def optimizer() -> NotImplementedError:
    return _refuse("distributed autograd, which DistributedOptimizer needs",
                   "keep an optimiser beside the parameters, and call it through an RRef")


def remote_module() -> NotImplementedError:
    return _refuse("distributed autograd, which RemoteModule is built on",
                   "make the module with rpc.remote(), and call it through its RRef")


def torchscript() -> NotImplementedError:
    return _refuse("TorchScript", "call a Python function, which may use scripted code itself")


def devices() -> NotImplementedError:
    return _refuse("CUDA devices or device maps", "move tensors with .cpu() before sending them")
