"""The base class of hooks, and the checks that catch a callback that would never run."""

import difflib
import inspect
from typing import Any

from . import _C
from ._C import Context


class Hook:
    """Code that a `Loop` calls as training goes. Override the callbacks that you need.

    Begins run by priority, then by order of adding; ends run in reverse. Every begin gets its end.
    """

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        _check_class(cls)

    def on_run_begin(self, context: Context) -> None: ...
    def on_epoch_begin(self, context: Context) -> None: ...
    def on_fetch_begin(self, context: Context) -> None: ...
    def on_fetch_end(self, context: Context) -> None: ...
    def on_step_begin(self, context: Context) -> None: ...
    def on_phase_begin(self, context: Context) -> None: ...
    def on_phase_end(self, context: Context) -> None: ...
    def on_step_end(self, context: Context) -> None: ...
    def on_step_timed(self, context: Context) -> None: ...
    def on_validation_begin(self, context: Context) -> None: ...
    def on_validation(self, context: Context) -> None: ...
    def on_epoch_end(self, context: Context) -> None: ...
    def on_exception(self, context: Context) -> None: ...
    def on_run_end(self, context: Context) -> None: ...

    def name(self) -> str:
        """The label for this hook's time."""
        return type(self).__name__

    def encloses_other_hooks(self) -> bool:
        """True for a hook that measures the others. It then gets the two calls below."""
        return False

    def on_hook_begin(self, context: Context, hook_name: str) -> None: ...
    def on_hook_end(self, context: Context, hook_name: str) -> None: ...

    # The rest is for the extension, when the hook is added to a loop.

    def _built_in(self) -> _C.BuiltInHook | None:
        return None

    def _label(self) -> str:
        name: object = self.name  # Users' hooks often store a name of their own over the method.
        label = name() if callable(name) else name
        return label if isinstance(label, str) else type(self).__name__

    def _overridden_callbacks(self) -> set[str]:
        _check_class(type(self))
        for name, value in getattr(self, "__dict__", {}).items():
            # An attribute such as `on_done` may be the hook's own business, so only near misses.
            if callable(value) and name not in _CALLBACKS and _nearest(name, cutoff=0.85):
                raise _unknown_callback(type(self), name)
        names = {name for name in _CALLBACKS if _is_overridden(self, name)}
        for name in names:
            _check_callback(self, name)
        return names


_CALLBACKS = tuple(name for name in vars(Hook) if name.startswith("on_"))


def _is_overridden(owner: object, name: str) -> bool:
    return inspect.getattr_static(owner, name) is not vars(Hook)[name]


def _nearest(name: str, cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(name, _CALLBACKS, n=1, cutoff=cutoff)), None)


def _unknown_callback(cls: type, name: str) -> TypeError:
    nearest = _nearest(name, cutoff=0.6)
    return TypeError(
        f"stepscope: {cls.__name__}.{name} is no callback, so it would never run; "
        + (f"did you mean {nearest}? The" if nearest else "the")
        + f" callbacks are {', '.join(_CALLBACKS)}"
    )


def check_callback_name(cls: type, name: str) -> None:
    if name not in _CALLBACKS:
        raise _unknown_callback(cls, name)


def _check_class(cls: type) -> None:
    for name in dir(cls):
        if name.startswith("on_") and callable(getattr(cls, name, None)):
            check_callback_name(cls, name)


def _check_callback(hook: Hook, name: str) -> None:
    callback = getattr(hook, name)
    label = f"stepscope: {type(hook).__name__}.{name}"
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_kind(callback) for is_kind in lazy):
        raise TypeError(f"{label} is async or a generator, so its body would never run")
    parameters = list(inspect.signature(vars(Hook)[name]).parameters)[1:]
    try:
        inspect.signature(callback).bind(*parameters)
    except TypeError:
        raise TypeError(f"{label} must take ({', '.join(parameters)})") from None
    except ValueError:
        return  # A built-in function, with no signature to check.


class BuiltInHook(Hook):
    """A hook that runs in C++, where a Python override would never be called."""

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        for name in (*_CALLBACKS, "name", "encloses_other_hooks"):
            if _is_overridden(cls, name):
                raise TypeError(
                    f"stepscope: {cls.__name__}.{name} would never run, because a built-in hook "
                    "runs in C++; put it in a subclass of Hook, and add both"
                )
