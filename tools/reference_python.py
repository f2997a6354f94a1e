"""The Python reference, from the installed package.

Signatures are read from its sources and stubs. A native function's docstring is in neither, so that
comes from the object itself.
"""

import ast
import functools
import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

MODULES = ("wakeful", "wakeful.lua", "wakeful.abi")
# Public, but left out of `__all__`, where it would hide the built-in.
BESIDE_ALL = {"wakeful": ["open"]}
# Their methods are asyncio's, and so is the documentation of those.
AS_IN_ASYNCIO = ("Future", "Task", "Loop", "EventLoopPolicy")
WIDTH = 88

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


@functools.cache
def definitions(module: str) -> list[Definition]:
    """What the source files of `module` define. For a package, that includes its private files."""
    path = Path(sys.modules[module].__file__ or "")
    if path.name == "__init__.py":
        files = sorted([*path.parent.glob("*.py"), *path.parent.glob("*.pyi")])
    else:
        files = [path if path.suffix == ".py" else path.with_name(f"{module.split('.')[-1]}.pyi")]
    nodes = [node for file in files for node in ast.parse(file.read_text()).body]
    return [node for node in nodes if isinstance(node, Definition)]


def signatures(title: str, name: str, nodes: Iterable[ast.AST]) -> str:
    """The signature of the function `name`, or its overloads where a stub has nothing else."""
    found = [node for node in nodes if isinstance(node, Function) and node.name == name]
    plain = [node for node in found if "overload" not in map(ast.unparse, node.decorator_list)]
    return "\n".join(signature(title, node) for node in plain[:1] or found)


def signature(name: str, node: Function, with_result: bool = True) -> str:
    text = re.sub(r"^(?:self|cls)(?:, /)?(?:, |$)", "", ast.unparse(node.args))
    text = re.sub(r"'([A-Z]\w+)'", r"\1", text).replace("=", " = ")
    result = f" -> {ast.unparse(node.returns)}" if node.returns and with_result else ""
    if any("contextmanager" in ast.unparse(each) for each in node.decorator_list):
        return f"{'async ' * isinstance(node, ast.AsyncFunctionDef)}with {name}({text}): ..."
    head = f"{'async ' * isinstance(node, ast.AsyncFunctionDef)}{name}("
    if len(head + text + result) < WIDTH:
        return f"{head}{text}){result}"
    parameters = re.split(r", (?=[*/]|\w+:)", text)
    return head + "".join(f"\n    {each}," for each in parameters) + f"\n){result}"


def prose(docstring: str | None) -> str:
    """Lines of the form "name: meaning" become a list."""
    return re.sub(r"^([a-z_]+): ", r"- `\1`: ", inspect.cleandoc(docstring or ""), flags=re.M)


def section(level: str, name: str, anchor: str, code: str, docstring: str | None) -> str:
    parts = [f"{level} {name} {{#{anchor}}}", code and f"```python\n{code}\n```", prose(docstring)]
    return "\n\n".join(filter(None, parts))


def statements(kind: type) -> Iterator[tuple[ast.stmt, str | None]]:
    """Each statement of the class and of its bases in the package, with a string that follows."""
    for base in kind.__mro__:
        if base.__module__.partition(".")[0] == "wakeful":
            classes = [each for each in definitions(base.__module__) if each.name == base.__name__]
            body = classes[0].body if classes else []
            for statement, after in zip(body, [*body[1:], None], strict=False):
                is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
                yield statement, ast.literal_eval(ast.unparse(after)) if after and is_text else None


def members(kind: type, anchor: str) -> list[str]:
    """The attributes, the methods that have no docstring, and a section for each of the rest."""
    attributes: dict[str, str] = {}
    methods: dict[str, tuple[str, str | None]] = {}
    body = list(statements(kind))
    for node, text in body:
        if isinstance(node, ast.AnnAssign):
            name = ast.unparse(node.target)
            attributes[name] = attribute(name, node.annotation, text)
        elif isinstance(node, Function):
            name, docstring = node.name, getattr(kind, node.name).__doc__
            if "property" in map(ast.unparse, node.decorator_list) and node.returns:
                attributes[name] = attribute(name, node.returns, docstring)
            else:
                methods[name] = signatures(name, name, dict(body)), docstring
        elif isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0]))[0] != "_":
            method = getattr(kind, name)
            code = f"{name}{inspect.signature(method)}".replace("self, /, ", "")
            methods[name] = code, method.__doc__
    methods = {name: each for name, each in methods.items() if name[0] != "_" or name == "__call__"}
    plain = "\n".join(code for code, docstring in methods.values() if not docstring)
    listed = "\n".join(text for name, text in attributes.items() if name[0] != "_")
    return [
        listed and f"It has these attributes:\n\n{listed}",
        plain and f"```python\n{plain}\n```",
        *(
            section("####", f"`{kind.__name__}.{name}`", f"{anchor}.{name}", code, docstring)
            for name, (code, docstring) in methods.items()
            if docstring
        ),
    ]


def attribute(name: str, annotation: ast.expr, docstring: str | None) -> str:
    description = " ".join((docstring or "").split())
    return f"- **{name}** `{ast.unparse(annotation)}`" + (description and f": {description}")


def class_sections(kind: type, anchor: str) -> list[str]:
    name = kind.__name__
    if issubclass(kind, BaseException):
        code = f"class {name}({', '.join(base.__name__ for base in kind.__bases__)})"
    else:
        makers = [
            node
            for node, _ in statements(kind)
            if isinstance(node, Function) and node.name in ("__init__", "__new__")
        ]
        # What is made only by a function of the package has private types in its constructor.
        is_public = makers and not re.search(r": (?:Access|Slot)\b", ast.unparse(makers[0].args))
        code = signature(name, makers[0], with_result=False) if is_public else ""
    own = [] if name in AS_IN_ASYNCIO else members(kind, anchor)
    return [section("###", name, anchor, code, kind.__doc__), *own]


def public(module: str) -> dict[str, Any]:
    loaded = importlib.import_module(module)
    names = sorted([*loaded.__all__, *BESIDE_ALL.get(module, [])], key=str.lower)
    found = {name: getattr(loaded, name) for name in names}
    return {name: value for name, value in found.items() if callable(value)}


def page() -> str:
    """For each module, its functions and then its classes."""
    parts = []
    for module in MODULES:
        found = public(module)
        parts += [f"## {module} {{#{module}}}", prose(sys.modules[module].__doc__)]
        for name, value in sorted(found.items(), key=lambda item: isinstance(item[1], type)):
            if isinstance(value, type):
                parts += class_sections(value, f"{module}.{name}")
            else:
                code = signatures(f"{module}.{name}", name, definitions(value.__module__))
                parts.append(section("###", name, f"{module}.{name}", code, value.__doc__))
    return "\n\n".join(filter(None, parts))
