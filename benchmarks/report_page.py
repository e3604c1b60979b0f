"""Writes and opens the report of a real run of a million events."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright  # type: ignore[import-not-found, unused-ignore]

import stepscope
from python_profilers import make_training, seconds_for

EVENTS = 1_000_000


def record(folder: Path) -> int:
    train = make_training()
    with stepscope.Profiler(output_dir=folder, thin_traces=False) as profiler:
        while (events := sum(row.count for row in profiler.key_averages())) < EVENTS:
            for _ in range(10):
                train(1)
                profiler.step()
    return events


def seconds_to_write(source: Path, page: Path) -> float:
    command = ["stepscope", "report", str(source), "-o", str(page)]
    return statistics.median(
        seconds_for(lambda: subprocess.run(command, check=True, capture_output=True))
        for _ in range(3)
    )


def save_crossing_ranges(path: Path, count: int) -> Path:
    """Each range starts inside all the earlier ones, and ends after them."""
    common = {"ph": "X", "cat": "user_annotation", "name": "wait", "pid": 1, "tid": 1}
    events = [{**common, "ts": start, "dur": count + 1} for start in range(count)]
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def seconds_to_open(chromium: str, page_file: Path, view: str) -> float:
    """Until the view is drawn, in a browser that is running."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        began = time.perf_counter()
        page.goto(f"{page_file.as_uri()}#{view.lower()}")
        page.wait_for_selector(f"main[data-view={view}]")
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")
        return time.perf_counter() - began


def main() -> None:
    argparse.ArgumentParser(prog="./dev bench report", description=__doc__).parse_args()
    chromium = shutil.which("chromium") or sys.exit("this benchmark needs chromium on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        folder, page = Path(scratch) / "run", Path(scratch) / "report.html"
        print(f"\nThe report of {record(folder):,} events, medians of 3")
        figures = [
            ("read and written, s", seconds_to_write(folder, page), 5),
            ("size, MB", page.stat().st_size / 1e6, 10),
        ]
        for view in ("Overview", "Timeline"):
            opening = statistics.median(seconds_to_open(chromium, page, view) for _ in range(3))
            figures.append((f"{view.lower()} open, s", opening, 2))
        few, many = (
            seconds_to_write(save_crossing_ranges(Path(scratch) / "crossing.json", count), page)
            for count in (10_000, 100_000)
        )
    print(f"100,000 crossing ranges take {many / few:.1f} times as long as 10,000; linear is 10")
    for name, figure, target in figures:
        verdict = "met" if figure < target else "MISSED"
        print(f"{name:22}{figure:8.2f}  the target of {target} is {verdict}")


if __name__ == "__main__":
    main()
