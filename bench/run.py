"""Runs Skerry and its peers in turn on the same work, and prints medians, spread and ratios."""
import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from lab.charts import Table, brief
from peers import PEERS, find_peers
from suites import CORES, SUITES, Case, add_baseline

LIBRARY_PEER = "cpython3.14"
LIBRARY_TARGET = 0.9  # of its speed, in each case

Samples = dict[str, list[float]]  # for each implementation


def measure(case: Case, runs: int) -> Samples:
    samples: Samples = {name: [] for name in case.commands}
    results: dict[str, str] = {}  # by the last argument, which is the amount of work
    for _round in range(runs * (10 if case.timed_outside else 1)):
        for name, command in case.commands.items():
            start = time.perf_counter()
            output = subprocess.check_output(command, text=True, env=os.environ | {"PYTHONPATH": str(case.search_path)})
            figure, _, result = output.strip().partition(" ")
            samples[name].append(1000 * (time.perf_counter() - start) if case.timed_outside else float(figure))
            if results.setdefault(command[-1], result) != result:
                sys.exit(f"{case.name}: {name} gave {result}, and another gave {results[command[-1]]}")
    return samples


def cell(samples: Samples, name: str) -> str:
    if name not in samples:
        return ""
    middle = statistics.median(samples[name])
    text = f"{brief(middle)} ±{(max(samples[name]) - min(samples[name])) / 2 / (middle or 1):.0%}"
    return text if name == "skerry" else f"{text} ({middle / statistics.median(samples['skerry']):.2f}×)"


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join([cells[0].ljust(30), *(each.ljust(20) for each in cells[1:])]) + " |", flush=True)


def speed_ups(measured: dict[str, Samples]) -> Table:
    rows: dict[str, dict[str, float]] = {}
    for name, samples in measured.items():
        series, _, workers = name.rpartition(" ")
        rows.setdefault(series, {})[workers] = statistics.median(samples["skerry"])
    return Table(f"Scaling on {CORES} cores", "speed-up", "workers", list(next(iter(rows.values()))),
                 {name: [row["1"] / seconds for seconds in row.values()] for name, row in rows.items()})


def report_scaling(measured: dict[str, Samples], chart: Path | None) -> None:
    table = speed_ups(measured)
    cores = [min(int(workers), CORES) for workers in table.columns]
    efficiency = {name: [100 * gain / used for gain, used in zip(row, cores)] for name, row in table.rows.items()}
    print(table.as_text(), Table("Efficiency", "percent", "workers", table.columns, efficiency).as_text(), sep="\n")
    table.rows = {name: row for name, row in table.rows.items() if "interpreters" in name or "compute" in name}
    if chart:
        chart.write_text(table.as_svg(), encoding="utf-8")


def report_library(measured: dict[str, Samples]) -> None:
    ratios = {name: statistics.median(samples[LIBRARY_PEER]) / statistics.median(samples["skerry"])
              for name, samples in measured.items() if LIBRARY_PEER in samples}
    if ratios:
        missed = [f"{name} ({ratio:.2f}×)" for name, ratio in ratios.items() if ratio < LIBRARY_TARGET]
        print(f"Below the target of {LIBRARY_TARGET}× {LIBRARY_PEER}: {', '.join(missed) or 'nothing'}\n")


def run_suite(title: str, cases: list[Case], runs: int) -> dict[str, Samples]:
    names = list(dict.fromkeys(name for case in cases for name in case.commands))
    print_row([title, *names])
    print_row(["---"] * (1 + len(names)))
    measured = {}
    for case in cases:
        measured[case.name] = samples = measure(case, runs)
        print_row([case.name + (f", {case.unit}" if case.unit else ""), *(cell(samples, name) for name in names)])
    if title in ("programs", "applications"):
        medians = [[statistics.median(each[name]) for each in measured.values()] for name in names]
        means = [statistics.geometric_mean(column) for column in medians]
        print_row(["geometric mean", *(f"{mean / means[0]:.2f}×" for mean in means)])
    print()
    return measured


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; all by default")
    parser.add_argument("-k", dest="pattern", default="", help="only the cases with this in their names")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--peer", action="append", help="only this peer; may be repeated")
    parser.add_argument("--baseline", type=Path, metavar="PATH",
                        help="another build's skerry program, to run as the peer named baseline")
    parser.add_argument("--json", type=argparse.FileType("w"), help="write every sample here too")
    parser.add_argument("--chart", type=Path, help="write the scaling chart here, as SVG")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if options.baseline and not (options.baseline.is_file() and os.access(options.baseline, os.X_OK)):
        parser.error(f"the baseline is not a program: {options.baseline}")
    known_peers = [*PEERS, "baseline"] if options.baseline else list(PEERS)
    if unknown := set(options.peer or []) - set(known_peers):
        parser.error(f"no such peer: {', '.join(unknown)}. There are {', '.join(known_peers)}")
    return options


def main() -> None:
    options = parse_options()
    peers = find_peers(options.peer or PEERS)
    print("Each cell is a median, half the range around it, and for a peer its ratio to Skerry's figure.\n")
    everything = {}
    for title in options.suites or SUITES:
        cases = [case for case in SUITES[title](peers) if options.pattern in case.name]
        if not cases:
            continue
        if options.baseline:
            for case in cases:
                add_baseline(case, options.baseline.absolute())
        everything[title] = run_suite(title, cases, options.runs)
        if title == "library":
            report_library(everything[title])
        if title == "scaling" and not options.pattern:
            report_scaling(everything[title], options.chart)
    if options.json:
        json.dump(everything, options.json, indent=1)


main()
