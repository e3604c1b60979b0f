"""The one file that `./dev test-gpu` ends with, for a user to attach to a bug report."""

import contextlib
import getpass
import re
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpu_stages import NOT_RUN, PASSED, Results, Stage

KEPT_CHARACTERS = 20_000  # From each end of a long output: the first error, and the summary.


def without_names(text: str, folders: Mapping[str, Path]) -> str:
    """Puts labels in the place of these folders, home folders, and the user's and host's names."""
    paths = {**folders, "python": Path(sys.prefix)}
    names = {socket.gethostname(): "host", socket.gethostname().partition(".")[0]: "host"}
    with contextlib.suppress(KeyError, OSError, RuntimeError):  # A container's user may have none.
        paths["home"] = Path.home()
        names[getpass.getuser()] = "user"
    for label, path in paths.items():
        if path not in (Path("/"), Path("/usr")):
            names |= {str(path): label, str(path.resolve()): label}
    names.pop("", None)

    # The longest first, so that a checkout under the home folder keeps its own label. A name may
    # touch an underscore, as the host's does in the names of our files, and a path a flag's letter.
    patterns = [
        ("" if name.startswith("/") else "(?<![A-Za-z0-9])") + f"{re.escape(name)}(?![A-Za-z0-9])"
        for name in sorted(names, key=len, reverse=True)
    ]
    pattern = "|".join([*patterns, r"/home/[^/\s]+"])
    return re.sub(pattern, lambda found: f"<{names.get(found[0], 'home')}>", text)


def shortened(text: str) -> str:
    left_out = len(text) - 2 * KEPT_CHARACTERS
    if left_out <= 0:
        return text
    return f"{text[:KEPT_CHARACTERS]}\n[{left_out} characters left out]\n{text[-KEPT_CHARACTERS:]}"


def worth_showing(stage: Stage, results: Results) -> str:
    """All of a failure or a benchmark, and of passed tests their count and why any were skipped."""
    output = results.output(stage).strip()
    if results.of(stage).outcome != PASSED or stage.name.startswith("benchmark"):
        return output
    return "\n".join(re.findall(r"^SKIPPED .*|(?<== )\d+ \w+.* in [\d.]+s", output, re.MULTILINE))


def stage_table(stages: Sequence[Stage], results: Results) -> str:
    lines = []
    for stage in stages:
        result = results.of(stage)
        seconds = f"{result.seconds:5.0f} s" if result.seconds else ""
        lines.append(f"{stage.name:32}{result.outcome:9}{seconds}".rstrip())
    return "\n".join(lines)


def report_text(
    facts: Mapping[str, str], stages: Sequence[Stage], results: Results, folders: Mapping[str, Path]
) -> str:
    parts = [
        "stepscope's GPU report, from ./dev test-gpu",
        "\n".join(f"{name:14}{without_names(fact, folders)}" for name, fact in facts.items()),
        stage_table(stages, results),
    ]
    for stage in stages:
        outcome = results.of(stage).outcome
        if outcome != NOT_RUN and (output := worth_showing(stage, results)):
            parts.append(f"## {stage.name}: {outcome}\n{shortened(without_names(output, folders))}")
    return "\n\n".join(parts) + "\n"
