"""What the public headers compile into a program: signatures, layouts and constants.

Clang reads the headers, whichever compiler built the library, and a program that it compiles
measures them. So the facts do not depend on the build type or on debugging information.
"""
import json
import re
import shutil
import struct
import tempfile
from pathlib import Path

from build import NotApplicable, output

# Only the library makes these, and never in an array, so they may grow at the end.
GROWING = {"muster_error", "muster_survey"}
# Include guards and the release's number promise nothing; the rest promise only their names.
IGNORED_MACROS = re.compile(r"MUSTER_(\w+_)?H")
CHANGING_MACROS = re.compile(r"MUSTER_(API|STATUS_MAP|VERSION\w*)")

PROBE = r"""
#include <stddef.h>
#include <stdio.h>
#define FACT(...) (printf(__VA_ARGS__), putchar('\n'))
int main(void) {
%s
}
"""


def type_of(node):
    return re.sub(r"\b_Bool\b", "bool", node["type"]["qualType"])


def fact(template, *expressions):
    return f"FACT({', '.join([json.dumps(template), *expressions])});"


def fields(node):
    name = node["name"]
    kind = f"{node['tagUsed']} {name}"
    if name not in GROWING:
        yield fact(f"{kind} = %zu bytes, aligned to %zu", f"sizeof({kind})", f"_Alignof({kind})")
    for field in node["inner"]:
        if field["kind"] == "FieldDecl" and not field["name"].startswith("reserved"):
            yield fact(f"field {name}.{field['name']} = {type_of(field)} at %zu",
                       f"offsetof({kind}, {field['name']})")


def declarations(tree):
    for node in tree["inner"]:
        name, kind = node.get("name", ""), node["kind"]
        if kind == "EnumDecl":
            for constant in node.get("inner", []):
                if constant.get("name", "").startswith("MUSTER_"):
                    yield fact(f"constant {constant['name']} = %d", constant["name"])
        elif not name.startswith("muster_"):
            continue
        elif kind == "FunctionDecl":
            yield fact(f"function {name} = {type_of(node)}")
        elif kind == "TypedefDecl":
            yield fact(f"typedef {name} = {type_of(node)}")
        elif kind == "RecordDecl" and node.get("completeDefinition"):
            yield from fields(node)


def macros(definitions):
    pattern = r"^#define (MUSTER_\w+)(\(.*?\))? ?(.*)$"
    for name, parameters, body in sorted(re.findall(pattern, definitions, re.MULTILINE)):
        if IGNORED_MACROS.fullmatch(name):
            continue
        if CHANGING_MACROS.fullmatch(name):
            yield fact(f"macro {name}{parameters}")
        elif parameters:
            yield fact(f"macro {name}{parameters} = %s", json.dumps(body.replace(" ", "")))
        else:
            yield fact(f"macro {name} = %.17g", f"(double)({name})")


def facts(build):
    clang = shutil.which("clang")
    if not clang:
        raise NotApplicable("clang is missing; `cmake/install-dependencies test` installs it")
    if struct.calcsize("P") != 8:
        raise NotApplicable("the record is of processors with 64-bit pointers")
    headers = [f"muster/{header.name}" for header in build.headers()]
    includes = "".join(f"#include <{header}>\n" for header in headers)
    with tempfile.TemporaryDirectory(dir=build.path("folder")) as folder:
        source, probe = Path(folder, "probe.c"), Path(folder, "probe")
        compiler = [clang, "-std=c11", *(f"-I{each}" for each in build.paths("includes")), source]
        source.write_text(includes)
        tree = json.loads(output(*compiler, "-fsyntax-only", "-Xclang", "-ast-dump=json"))
        statements = [*declarations(tree), *macros(output(*compiler, "-E", "-dM"))]
        source.write_text(includes + PROBE % "\n".join(statements))
        output(*compiler, "-o", probe)
        measured = output(probe).splitlines()
    dynamic = output("readelf", "--dynamic", build.path("library"))
    return {"soname": re.search(r"\(SONAME\).*\[(.*)\]", dynamic)[1],
            **{f"header {header}": "" for header in sorted(headers)},
            **dict(line.partition(" = ")[::2] for line in measured)}
