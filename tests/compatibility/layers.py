"""Includes point downwards, as docs/architecture.md draws them, and the core does no I/O."""
import os
import re

from build import ROOT, sources

# A layer's folder, and the layers directly below it. It may include those, and all that they may.
BELOW = {
    "include": [],
    "rpc/base": ["include"],
    "rpc/wire": ["rpc/base"],
    "link interface": ["rpc/base"],
    "store interface": ["link interface"],
    "rpc/transport": ["link interface", "rpc/wire"],
    "rpc/core": ["store interface", "rpc/wire"],
    "rpc/runtime": ["rpc/core", "rpc/transport"],
    "rpc/launcher": ["rpc/transport"],
    "store entry": ["store interface", "rpc/transport"],
    "store": ["store entry"],
    "rpc/session": ["rpc/runtime", "rpc/launcher", "store entry"],
    "rpc/agent": ["rpc/session"],
    "rpc/service": ["rpc/agent"],
    "rpc/reference": ["rpc/agent"],
    "rpc/collective": ["rpc/agent"],
    "rpc/door": ["rpc/service"],
    "rpc/life": ["rpc/door", "rpc/reference", "rpc/collective"],
    "rpc/inspect": ["rpc/life"],
    "rpc/grpc": ["rpc/transport"],
    "store/redis": ["store entry"],
    "cli": ["include"],
    "python": ["include"],
    "examples": ["include"],
    "bench": ["include"],
}

# Headers through which a layer is reached from below. Each obeys the rules of the lower layer.
INTERFACES = {
    "link interface": ["rpc/transport/transport.h"],
    "store interface": ["rpc/core/store.h"],
    "store entry": ["store/carrier.h", "store/client.h", "store/server.h", "store/redis/module.h"],
    "rpc/transport": ["rpc/grpc/module.h", "rpc/grpc/server.h"],
}

# The one layer under rpc/ that knows which stores there are.
OPENER = "rpc/session"

# All that rpc/core may reach outside the project, through any chain of headers. It takes only
# snprintf from stdio.h, and only types from the two under sys/.
WITHOUT_IO = {*"assert.h ctype.h endian.h errno.h inttypes.h limits.h math.h stdalign.h stdarg.h "
              "stdatomic.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h sys/types.h "
              "sys/uio.h sanitizer/asan_interface.h protobuf-c/protobuf-c.h "
              "proto/pipe.pb-c.h".split()}

TABLES = "tests/compatibility/layers.py"


def layer_of(path):
    for layer, headers in INTERFACES.items():
        if path in headers:
            return layer
    return max((layer for layer in BELOW if path.startswith(f"{layer}/")), key=len, default=None)


def reach(layer):
    return {layer}.union(*map(reach, BELOW[layer]))


def includes(file):
    """Each as a path from the root, or as spelled if it is not in the checkout."""
    for name in re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', file.read_text(), re.MULTILINE):
        places = [folder / name for folder in (file.parent, ROOT, ROOT / "include")]
        yield next((os.path.relpath(place, ROOT) for place in places if place.is_file()), name)


def direction(graph):
    for path, included in graph.items():
        layer = layer_of(path)
        if not layer:
            yield f"{path} is in no layer; add its folder to {TABLES}"
            continue
        for target in included:
            if layer_of(target) == "store entry" and layer.startswith("rpc/") and layer != OPENER:
                yield f"{path} includes {target}; outside {OPENER}, use rpc/core/store.h"
            is_internal = target.startswith(("proto/", "tests/")) and "rpc/base" not in reach(layer)
            if is_internal or ((ROOT / target).is_file() and layer_of(target) not in reach(layer)):
                yield (f"{path} includes {target}, which is not below {layer}; move the code, or "
                       f"change {TABLES} and docs/architecture.md")


def purity(graph):
    pending = [path for path in graph if path.startswith("rpc/core/")]
    seen = set(pending)
    while pending:
        path = pending.pop()
        for target in graph[path]:
            if target in graph and target not in seen:
                seen.add(target)
                pending.append(target)
            elif target not in graph and target not in WITHOUT_IO and "muster/" not in target:
                yield (f"{path} brings <{target}> into rpc/core, which is handed its I/O, threads "
                       f"and time; if that header has none of those, list it in {TABLES}")


def complaints(build):
    files = sources("include", "rpc", "store", "cli", "python", "examples", "bench")
    graph = {str(file.relative_to(ROOT)): list(includes(file)) for file in files}
    yield from direction(graph)
    yield from purity(graph)
