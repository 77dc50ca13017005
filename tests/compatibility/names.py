"""Names that scripts and other workers rely on: variables, commands, flags and protocol labels."""
import re
import subprocess

from build import output, sources


def found_in(files, pattern):
    return {name for file in files for name in re.findall(pattern, file.read_text(), re.MULTILINE)}


def variables(build):
    """Those of the table of options, and any other string that is just such a name."""
    product = sources("rpc", "store", "cli", "python", suffixes=(".c", ".h", ".py"))
    options = found_in(sources("rpc/base"), r"\{FIELD\(\w+, ([A-Z_]+),")
    others = found_in(product, r'"(MUSTER_(?!WITH_)[A-Z_]*[A-Z])"')
    others -= found_in(build.headers(), r"^(?:#define |    )(MUSTER_\w+)")
    return dict.fromkeys(sorted(others | {f"MUSTER_{name}" for name in options}), "")


def is_accepted(command, flag):
    """The first --help may be taken for the flag's value. Either way nothing runs."""
    done = subprocess.run([*command, flag, "--help", "--help"], capture_output=True, text=True)
    return "unknown flag" not in done.stderr


def commands(build):
    """Each flag that a command's help lists and its parser accepts."""
    program = build.path("command")
    facts = {"muster --version": ""} if output(program, "--version") else {}
    listing = output(program, "--help").partition("Examples:")[0]
    for name in re.findall(r"^  (\w+(?: \w+)*)  ", listing, re.MULTILINE):
        command = [program, *name.split()]
        facts[f"muster {name}"] = ""
        pattern = r"^  (?:(-\w), )?(--[\w-]+)( [A-Z])?"
        for *flags, value in re.findall(pattern, output(*command, "--help"), re.MULTILINE):
            for flag in flags:
                if flag and is_accepted(command, flag):
                    facts[f"muster {name} {flag}"] = "takes a value" if value else ""
    return facts


def labels(build):
    """Strings by which processes meet: built-in functions, store keys, gRPC paths and metadata."""
    pattern = (r'^(?!#include).*?"(muster[./:][a-z\d%][^" ]*|/(?:muster|grpc)[./][^" ]+'
               r'|muster-(?:delivery|status|code|worker))"')
    found = found_in(sources("rpc", "store", "cli", "python/native"), pattern)
    return dict.fromkeys(sorted(found), "")
