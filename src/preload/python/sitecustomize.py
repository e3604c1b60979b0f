"""Run by every Python under `stepscope run`. It waits for the program to import torch.

It must be cheap, and work in any Python 3, so it uses only modules that are loaded already.
"""

import os
import sys

import _stepscope_watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_FOLDER = os.path.dirname(__file__)


def _profile(torch: "ModuleType") -> None:
    # It may be another package of that name, or one run may be inside another.
    if not hasattr(torch, "optim") or "_stepscope_run" in sys.modules:
        return
    sys.path.append(_FOLDER)  # Only for our own imports, so that the program never sees it.
    try:
        import _stepscope_run

        _stepscope_run.start(torch)
    except Exception as error:
        print("stepscope: cannot follow the steps of this Python:", repr(error), file=sys.stderr)
    finally:
        sys.path.remove(_FOLDER)


def _run_the_hidden_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


_stepscope_watch.when_imported("torch", _profile)
_run_the_hidden_sitecustomize()
