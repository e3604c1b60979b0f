"""Help, exit statuses, formats and the terminal."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import shlex
import struct
import subprocess
import termios
import time

import pytest

from command import PROGRAM, data, refusal, stepscope
from made_up import BASE_NS, cpu_events, event, gpu_events, save, trace_of

HARD_NAMES = ["=1+1", "\x1b[31mred", 'a,"b"', "</script>|*x*", "two\nlines", "é" * 200]


@pytest.fixture
def trace():
    events = gpu_events() + [event(name, 1200 + 9 * at, 5) for at, name in enumerate(HARD_NAMES)]
    return save("trace.json", trace_of(events))


@pytest.mark.parametrize("command", ["table", "analyze", "stacks", "diff", "merge"])
def test_the_examples_in_the_help_run(command):
    examples = re.findall(r"\$ stepscope ([^|>\n]+)", stepscope(command, "--help").stdout)
    assert len(examples) >= 2
    for name in ["profile", "logs", "before", "after", "main", "branch", "a100", "h100", "mi300"]:
        save(f"{name}/t.json", trace_of(gpu_events(), rank=3))
    save("profile/later.json", trace_of(gpu_events(), rank=3, base=BASE_NS + 10**12))
    save("trace.json.gz", trace_of(gpu_events()))
    for example in examples:
        result = stepscope(*shlex.split(example))
        assert result.stdout or "wrote" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "table"),
        ("tabel trace.json", "tabel"),
        ("table", "PATH is required"),
        ("table trace.json --format xml", "xml"),
        ("table trace.json --sort-by speed", "unknown --sort-by"),
        ("table trace.json --row-limit many", "--row-limit"),
        ("table trace.json --row-limit -5", "--row-limit is -5"),
        ("table trace.json trace.json", "give their folder"),
        ("table trace.json --format csv --width 80", "--width is set, but only text"),
        ("diff trace.json", "OTHER is required"),
        ("diff trace.json trace.json --fail-above 5", "such as 5%"),
        ("diff trace.json trace.json --price-per-hour 1,2,3", "one price"),
        ("merge trace.json", "--output"),
    ],
)
def test_bad_usage_exits_2(trace, arguments, words):
    assert words in refusal(*arguments.split())


def test_the_gate_sets_the_exit_status():
    for name, length in [("base", 100), ("slow", 110), ("fast", 90)]:
        save(name, trace_of(cpu_events(5, length=length)))
    tripped = data("diff", "base", "fast", "slow", "--fail-above", "5%", status=1)
    assert [each["step_change"] for each in tripped["comparisons"]] == pytest.approx([-0.1, 0.1])
    assert tripped["ranking"] == ["fast", "base", "slow"]
    assert "+10.00%" in stepscope("diff", "base", "slow", "--fail-above", "0.15").stdout
    assert "| ProfilerStep\\* |" in stepscope("diff", "base", "slow", "--format", "markdown").stdout
    stepscope("diff", "base", "fast", "--fail-above", "0%")


def test_names_stay_text(trace):
    assert set(HARD_NAMES) <= {row["key"] for row in data("table", trace)["rows"]}
    table = stepscope("table", trace, "--format", "csv").stdout
    assert {"'=1+1", 'a,"b"', "two\nlines"} <= {
        row["key"] for row in csv.DictReader(io.StringIO(table))
    }
    assert r"\</script\>\|\*x\*" in stepscope("table", trace, "--format", "markdown").stdout
    for output in (stepscope("table", trace).stdout, stepscope("analyze", trace).stdout):
        assert r"\x1b[31mred" in output
    assert r"\x1b" in refusal("table", "\x1b[2J")


def test_json_has_every_row_unless_limited():
    path = save("t.json", trace_of([event(f"op{at}", 10 * at, at % 9) for at in range(150)]))
    assert len(data("table", path)["rows"]) == 150
    assert [row["cpu_time_total"] for row in data("table", path, "--row-limit", "2")["rows"]] == [
        8,
        8,
    ]


def test_output_that_cannot_be_written_is_an_error(trace):
    with open("/dev/full", "w") as full:
        result = subprocess.run([PROGRAM, "table", trace], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, b"No space left" in result.stderr) == (2, True)


class Terminal:
    def __init__(self, columns, *arguments):
        self.screen, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            [PROGRAM, *arguments], stdin=subprocess.PIPE, stdout=inner, stderr=inner
        )
        os.close(inner)
        self.text = b""

    def read_until(self, words):
        deadline = time.monotonic() + 60
        while words not in self.text and time.monotonic() < deadline:
            try:
                self.text += os.read(self.screen, 65536)
            except OSError:
                break

    def finish(self):
        self.process.stdin.close()
        self.read_until(b"\0")
        os.close(self.screen)
        assert self.process.wait() == 0
        return self.text.decode()


@pytest.mark.parametrize("columns", [40, 60, 80, 132])
@pytest.mark.parametrize(
    "command",
    ["table trace.json --group-by-input-shape --sort-by p99", "analyze .", "diff trace.json o"],
)
def test_text_fits_the_terminal(trace, columns, command):
    save("o", trace_of(gpu_events(), rank=1))
    text = Terminal(columns, *command.split()).finish()
    lines = text.split("\x1b[K")[-1].splitlines()
    assert columns - 25 < max(map(len, lines)) <= columns
    assert "p99" not in command or "p99" in lines[1]


def test_csv_cannot_steer_a_terminal(trace):
    assert "\x1b[31m" not in Terminal(80, "table", trace, "--format", "csv").finish()


def test_a_slow_read_shows_progress_on_a_terminal_and_clears_it():
    terminal = Terminal(80, "table", "/dev/stdin")
    terminal.read_until(b"/dev/stdin")
    terminal.process.stdin.write(json.dumps(trace_of(cpu_events())).encode())
    *progress, table = terminal.finish().split("\r\x1b[K")
    assert "0 B /dev/stdin" in progress
    assert table.startswith("---")
