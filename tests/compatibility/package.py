"""The Python package's public names, with their signatures but without their annotations."""
import ast
import dis
import inspect
import re
import types

from build import ROOT

PROTOCOLS = {f"__{name}__" for name in
             "init enter exit aenter aexit await iter next aiter anext call len contains getitem "
             "setitem delitem dlpack dlpack_device".split()}
# Python adds these to a named tuple that is made in C.
INCIDENTAL = {"n_fields", "n_sequence_fields", "n_unnamed_fields"}


def arguments_of(signature):
    return ast.parse(f"def function{signature}: pass").body[0].args


def spell(arguments):
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"({ast.unparse(arguments)})"


def signature_of(function):
    """A default that is no plain constant is private, and shows as an ellipsis."""
    def bare(parameter):
        default = parameter.default
        plain = default is parameter.empty or type(default) in (type(None), bool, int, float, str)
        return parameter.replace(annotation=parameter.empty, default=default if plain else ...)
    signature = inspect.Signature(map(bare, inspect.signature(function).parameters.values()))
    return str(signature).replace("=Ellipsis", "=...")


def is_private_constructor(function):
    names = list(inspect.signature(function).parameters)
    return function.__name__ == "__init__" and any(name.startswith("_") for name in names[1:2])


def attributes_set_by(function):
    return {step.argval for step in dis.get_instructions(function) if step.opname == "STORE_ATTR"}


def native_signatures():
    """The extension has none at run time, so they come from its stub."""
    stub = ast.parse((ROOT / "python/muster/_native.pyi").read_text())
    return {(kind.name, method.name): spell(method.args)
            for kind in stub.body if isinstance(kind, ast.ClassDef)
            for method in kind.body if isinstance(method, ast.FunctionDef)}


def is_ours(kind):
    return kind.__module__.partition(".")[0] == "muster"


def class_facts(path, kind, native):
    yield path, "class"
    for base in kind.__mro__[1:-1]:
        if not base.__name__.startswith("_") and base.__module__ not in ("enum", "typing"):
            yield f"{path} is a {base.__name__}", ""
    if (kind.__name__, "__new__") in native:
        yield f"{path}.__new__", native[kind.__name__, "__new__"]
    members = {name: value for base in reversed(kind.__mro__)
               if base is kind or (is_ours(base) and not issubclass(base, BaseException))
               for name, value in vars(base).items()}
    members.update(dict.fromkeys(getattr(kind, "__members__", ())))
    if inspect.isfunction(members.get("__init__")):
        members = dict.fromkeys(attributes_set_by(members["__init__"])) | members
    for name, value in sorted(members.items()):
        if (name.startswith("_") and name not in PROTOCOLS) or name in INCIDENTAL:
            continue
        value = getattr(value, "__func__", value)
        if inspect.isfunction(value):
            if is_ours(value) and not is_private_constructor(value):
                yield f"{path}.{name}", signature_of(value)
        elif isinstance(value, types.MethodDescriptorType):
            yield f"{path}.{name}", native[kind.__name__, name]
        else:
            yield f"{path}.{name}", ""


def module_facts(module, native):
    public = getattr(module, "__all__", None) or [
        name for name, value in vars(module).items() if not name.startswith("_")
        and getattr(value, "__module__", None) == module.__name__]
    for name in sorted(public):
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        if inspect.ismodule(value):
            yield from module_facts(value, native)
        elif inspect.isclass(value):
            yield from class_facts(path, value, native)
        else:
            yield path, signature_of(value) if inspect.isfunction(value) else ""


def facts(build):
    native = native_signatures()
    found = {}
    for name in "muster", "muster.rpc":
        found.update(module_facts(build.package(name), native))
    options = re.findall(r"^    FIELD\((\w+),", (ROOT / "python/native/options.c").read_text(),
                         re.MULTILINE)
    return found | {f"muster.Agent takes {name}": "" for name in sorted(options)}


def extends(recorded, found):
    """A function may gain optional parameters, by keyword or after its last positional one."""
    if not (recorded.startswith("(") and found.startswith("(")):
        return recorded == found
    old, new = arguments_of(recorded), arguments_of(found)
    while len(new.args) > len(old.args) and new.defaults and not old.vararg:
        del new.args[-1], new.defaults[-1]

    def take_keywords(arguments):
        keywords = {name.arg: default and ast.unparse(default)
                    for name, default in zip(arguments.kwonlyargs, arguments.kw_defaults)}
        arguments.kwonlyargs, arguments.kw_defaults = [], []
        return keywords
    before, after = take_keywords(old), take_keywords(new)
    if old.vararg and old.kwarg and before != after:
        return False  # It passes its arguments on, so a new keyword would take one of the user's.
    return (spell(old) == spell(new) and before.items() <= after.items()
            and all(default or name in before for name, default in after.items()))
