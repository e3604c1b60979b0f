"""The names that a program can use of `torch.profiler`, or of a module that stands in for it."""

import inspect
import re

import torch


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def parameters(function):
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:  # An extension's function has its signature in its docstring.
        return set(re.findall(r"(\w+): ", function.__doc__.splitlines()[0])) - {"self"}


def with_arguments(thing, names):
    """Adds "method(argument)" for each argument of the methods among `names`."""
    methods = {name: getattr(type(thing), name, None) for name in names - public(list)}
    return names | {
        f"{name}({argument})"
        for name, method in methods.items()
        if callable(method)
        for argument in parameters(getattr(thing, name))
    }


def names_in(module):
    """For each heading of the manual's table, an object and its names."""
    with module.profile(activities=[module.ProfilerActivity.CPU]) as profiler:
        torch.ones(2)
    objects = {
        "`profile`": profiler,
        "`events()`": profiler.events(),
        "`key_averages()`": profiler.key_averages(),
        "an event": profiler.events()[0],
        "a row": profiler.key_averages()[0],
    }
    exported = {
        *module.__all__,
        *({"_ExperimentalConfig", "RecordScope", "itt"} & set(dir(module))),
    }
    exported |= {
        f"{name}({argument})"
        for name in ("profile", "schedule", "tensorboard_trace_handler")
        for argument in parameters(getattr(module, name))
    }
    return {
        "the module": (module, exported),
        **{title: (each, with_arguments(each, public(each))) for title, each in objects.items()},
    }
