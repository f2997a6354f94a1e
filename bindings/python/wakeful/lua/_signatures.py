"""What a function's signature says about the arguments that Lua passes. See arguments.c."""

import inspect
import types
import typing
import weakref
from collections.abc import Callable
from inspect import Parameter

_Wish = type | None
_Signature = tuple[tuple[_Wish, ...], _Wish, dict[str, _Wish], _Wish, bool]

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)

# A method is bound anew for each object, and its signature takes long to read.
_methods: weakref.WeakKeyDictionary[object, _Signature | None] = weakref.WeakKeyDictionary()


def describe(function: Callable[..., object]) -> _Signature | None:
    if isinstance(function, types.MethodType) and isinstance(function.__func__, types.FunctionType):
        if function.__func__ not in _methods:
            _methods[function.__func__] = _read(function)
        return _methods[function.__func__]
    return _read(function)


def _read(function: Callable[..., object]) -> _Signature | None:
    try:
        parameters = _parameters(function)
    except Exception:  # many built-in functions have none, and an annotation may raise anything
        return None
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    wishes = {each.name: _wish(each.annotation, scope) for each in parameters}
    by_kind = {each.kind: wishes[each.name] for each in parameters}
    has_room_for_options = Parameter.VAR_POSITIONAL not in by_kind and (
        Parameter.KEYWORD_ONLY in by_kind or Parameter.VAR_KEYWORD in by_kind
    )
    if not has_room_for_options and not any(wishes.values()):
        return None
    return (
        tuple(wishes[each.name] for each in parameters if each.kind in _POSITIONAL),
        by_kind.get(Parameter.VAR_POSITIONAL),
        {each.name: wishes[each.name] for each in parameters if each.kind in _NAMED},
        by_kind.get(Parameter.VAR_KEYWORD),
        has_room_for_options,
    )


def _parameters(function: Callable[..., object]) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except NameError:  # from Python 3.14, for a name that only type checkers import
        as_text: dict[str, typing.Any] = {"annotation_format": 4}
        return list(inspect.signature(function, **as_text).parameters.values())


def _wish(annotation: object, scope: dict[str, object]) -> _Wish:
    """bytes or str, if the annotation admits the one and not the other."""
    admitted = _strings(annotation, scope)
    return admitted.pop() if len(admitted) == 1 else None


def _strings(annotation: object, scope: dict[str, object]) -> set[type]:
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        try:
            # As typing.get_type_hints does, but one that fails spoils no other.
            annotation = eval(annotation, scope)
        except Exception:
            parts = {part.strip() for part in str(annotation).split("|")}
            return {kind for kind in (bytes, str) if kind.__name__ in parts}
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _strings(arguments[0], scope)
    if origin in (typing.Union, types.UnionType):
        return set().union(*(_strings(each, scope) for each in arguments))
    return {kind for kind in (bytes, str) if annotation is kind}
