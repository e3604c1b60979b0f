"""Has Python tell the sampler of each garbage collection, while any profiler samples."""

import gc

from . import _C

_CALLBACK = _C.make_gc_callback()


def time_collections(is_wanted: bool) -> None:
    if is_wanted and _CALLBACK not in gc.callbacks:
        gc.callbacks.append(_CALLBACK)
    elif not is_wanted and _CALLBACK in gc.callbacks:
        gc.callbacks.remove(_CALLBACK)
