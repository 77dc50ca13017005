"""Runs the guards. A rule gives complaints; a record's reader gives facts, as a dictionary."""
import argparse
import functools
import operator
import sys
from pathlib import Path

import abi
import exports
import launchers
import layers
import names
import outputs
import package
import pickles
import schemas
from build import ROOT, Build, NotApplicable, output


def specimens(name, build, order=list):
    if name == "job" and sys.byteorder != "little":
        raise NotApplicable("the record is of little-endian processors")
    lines = order(output(build.path("specimens") / f"specimens_{name}").splitlines())
    facts = parse(lines)
    if len(facts) != len(set(lines)):
        raise SystemExit("two specimens have one name:\n" + "\n".join(lines))
    return facts


RULES = {"exports": exports.complaints, "layers": layers.complaints}
READERS = {
    "abi": abi.facts,
    "variables": names.variables,
    "commands": names.commands,
    "json": outputs.command_keys,
    "bench": outputs.bench,
    "launchers": launchers.facts,
    "pickles": pickles.facts,
    "labels": names.labels,
    "python": package.facts,
    "schemas": schemas.facts,
    "wire": functools.partial(specimens, "wire"),
    "store": functools.partial(specimens, "store"),
    "job": functools.partial(specimens, "job", order=sorted),
    "redis": functools.partial(specimens, "redis", order=sorted),
}
# Whether a fact's new value keeps the promise of its recorded one.
EXTENDS = {"python": package.extends}


def parse(lines):
    return dict(line.partition(" = ")[::2] for line in lines)


def spell(key, value):
    return f"{key} = {value}" if value else key


def compare(name, build, update):
    path = Path(__file__).resolve().with_name("records") / f"{name}.txt"
    recorded = parse(path.read_text().splitlines()) if path.exists() else {}
    found = READERS[name](build)
    extends = EXTENDS.get(name, operator.eq)
    broken = [key for key in recorded if key not in found or not extends(recorded[key], found[key])]
    added = [key for key in found if found[key] != recorded.get(key)]
    shown = path.relative_to(ROOT)
    command = f"cmake --build {build.path('folder')} --target update_records"
    if broken:
        yield f"This change breaks what {shown} promises:"
        for key in broken:
            yield f"  was: {spell(key, recorded[key])}"
            yield f"  now: {spell(key, found[key]) if key in found else '(gone)'}"
        yield ("Programs or workers of an earlier release rely on that. To break it on purpose, "
               f"delete those lines from the record, and run\n  {command}")
    elif added and not update:
        yield f"Nothing is broken, but {shown} lacks:"
        yield from (f"  {spell(key, found[key])}" for key in added)
        yield f"To promise that to every later release, run\n  {command}"
    elif added:
        path.write_text("".join(f"{spell(*fact)}\n" for fact in found.items()))
        print(f"{shown}: {len(added)} recorded")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Build)
    parser.add_argument("--update", action="store_true", help="add what is new to the records")
    parser.add_argument("guards", nargs="+", choices=[*RULES, *READERS])
    options = parser.parse_args()
    complaints = []
    for name in options.guards:
        try:
            if name in RULES:
                complaints += RULES[name](options.build)
            else:
                complaints += compare(name, options.build, options.update)
        except NotApplicable as reason:
            print(f"skipped: {name}: {reason}")
    sys.exit("\n".join(complaints) or None)


if __name__ == "__main__":
    main()
