"""The library exports what its headers declare and nothing else; a module exports one function."""
import re

from build import output

LINKERS_OWN = {"_init", "_fini", "_edata", "_end", "__bss_start"}


def mismatches(file, expected):
    table = output("nm", "--dynamic", "--defined-only", "--format=posix", file)
    exported = {re.match(r"[^ @]+", line)[0] for line in table.splitlines()
                if line.split()[1] != "A"} - LINKERS_OWN
    for name in sorted(exported - expected):
        yield f"{file.name} exports {name}, which is not public; hide it, or declare it in a header"
    for name in sorted(expected - exported):
        yield f"{file.name} does not export {name}; define it in a file that includes its header"


def complaints(build):
    headers = "".join(header.read_text() for header in build.headers())
    declared = re.findall(r"^MUSTER_API\b[^;(]*?(\w+)\(", headers, re.MULTILINE)
    yield from mismatches(build.path("library"), set(declared))
    for module in build.paths("modules"):
        yield from mismatches(module, {"muster_module"})
    for extension in build.paths("extension"):
        yield from mismatches(extension, {"PyInit__native"})
