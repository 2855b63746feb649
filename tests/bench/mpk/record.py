#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Runs a benchmark that prints lines of MODE ROW UNIT VALUE, and shows each cell's median and
quartiles. FILE gets the samples as a results.json, whose suite is the file's name and whose
baseline is the first mode.
"""

import argparse
import json
import platform
import re
import statistics
import subprocess
import sys
from pathlib import Path


def output_of(*command):
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if run.returncode:
        sys.exit(f"{run.stdout[-1000:]}`{' '.join(command)}` failed")
    return run.stdout


def cells_of(suite, output):
    cells = {}
    for line in output.splitlines():
        mode, row, unit, value = line.split()
        cell = {
            "profile": mode,
            "benchmark": f"{suite}/{row}",
            "unit": unit,
            "better": "higher" if unit.endswith("/s") else "lower",
            "samples": [],
        }
        cells.setdefault((row, mode), cell)["samples"].append(float(value))
    return list(cells.values())


def describe(suite, cells):
    modes = list(dict.fromkeys(cell["profile"] for cell in cells))
    rows = dict.fromkeys(cell["benchmark"] for cell in cells)
    return {
        "kernel": platform.release(),
        "commit": output_of("git", "rev-parse", "--short=12", "HEAD").strip(),
        "host_cpu": re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0],
        "host_id": "",
        "accelerator": "native",
        "qemu": "",
        "clock": "wall",
        "baseline": modes[0],
        "controls": [],
        "tails": [row for row in rows if re.search("/(worst|peak)_", row)],
        "parts": [],
        "suites": {suite: "with libmpk and without"},
        "configurations": [
            {"profile": mode, "layers": [], "boot_args": [], "checks": {}, "kconfig": []}
            for mode in modes
        ],
    }


def show(cell):
    samples = sorted(cell["samples"])
    low, high = samples[len(samples) // 4], samples[len(samples) * 3 // 4]
    print(f"{cell['benchmark']:36}{cell['profile']:10}{statistics.median(samples):12.2f}",
          f"{cell['unit']} ({low:.2f} to {high:.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="", help="keep only the rows that match this")
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("name the benchmark's command")
    file = arguments.file
    cells = cells_of(file.stem, output_of(*arguments.command))
    cells = [cell for cell in cells if re.search(arguments.rows, cell["benchmark"])]
    results = {"schema": 2, "meta": describe(file.stem, cells), "results": cells}
    file.write_text(json.dumps(results, indent=2) + "\n")
    for cell in sorted(cells, key=lambda cell: cell["benchmark"]):
        show(cell)


if __name__ == "__main__":
    main()
