"""Measure fits on .bed files, memory maps and Dask workers. See docs/benchmarks.md."""

import argparse
import functools
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from compare_peers import HERE, problems, replace_section

import fastenet as fe
from fastenet._inputs.request import read_request
from fastenet._workflow.session import opened

MEDIUM = 8000, 90_000
WORKERS = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}


class Run(NamedTuple):
    seconds: float
    passes: float
    peak: int  # anonymous bytes
    path: fe.Path

    def row(self, name, note=""):
        passes = f"{self.passes:.1f}" if self.passes else ""
        return f"| {name} | {self.path.n_active[-1]:,} | {self.seconds:.2f} | {passes} | {note} |"

    def beside(self, other, name):
        return f"{self.seconds / other.seconds:.2f} times the {other.seconds:.2f} s {name}"


def anonymous_memory():
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("RssAnon:")[1].split()[0])


def measured_fit(X, y, **options):
    """`fit_path`, opened up to count the passes."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.01):
            peak[0] = max(peak[0], anonymous_memory())

    threading.Thread(target=watch, daemon=True).start()
    start, request = time.perf_counter(), read_request(X, y, options | {"progress": False})
    with opened(request) as session:
        path = session.path(session.trace(request.grid()), request.spec)
    seconds, held = time.perf_counter() - start, session.engine.design.held
    done.set()
    return Run(seconds, held.blocks.passes if held else 0, peak[0], path)


def best_fit(X, y, repeats=3, **options):
    runs = [measured_fit(X, y, **{"max_active": 2000} | options) for _ in range(repeats)]
    return min(runs, key=lambda run: run.seconds)


@functools.cache
def medium(folder):
    y = problems.write_plink(folder / "medium", *MEDIUM)
    return fe.read_plink(folder / "medium"), y


def calls(folder, missing):
    """The medium problem's, as column-major int8."""
    packed = np.fromfile(folder / "medium.bed", np.uint8, offset=3)
    table = np.array([2, missing, 1, 0], np.int8)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]
    return table[packed].reshape(MEDIUM[::-1]).T


def bed(folder, arguments):
    X, y = medium(folder)
    run, note = best_fit(X, y), ""
    if arguments.adelie_python:
        parts = (X.select(variants=slice(j, j + 2000)).dosages() for j in range(0, MEDIUM[1], 2000))
        moments = np.hstack([(each.mean(axis=0), each.std(axis=0)) for each in parts])
        saved = {
            "calls": calls(folder, -9),
            "moments": moments,
            "y": y,
            "lambdas": run.path.lambdas,
        }
        for name, values in saved.items():
            np.save(folder / name, values)
        command = arguments.adelie_python, HERE / "peers/adelie_snp.py", folder
        seconds = float(subprocess.check_output(command).split()[0])
        note = f"**{seconds / run.seconds:.1f}x** as fast as adelie's {seconds:.2f} s"
    yield run.row("8,000 x 90,000, .bed", note)


def mapped(folder, _):
    y = medium(folder)[1]
    for order, name in ("F", "column-major"), ("C", "row-major"):
        X = np.asarray(calls(folder, 0), order=order)
        np.save(folder / "X.npy", X)
        alone, run = best_fit(X, y), best_fit(np.load(folder / "X.npy", mmap_mode="r"), y)
        yield run.row(f"the same as an int8 memory map, {name}", run.beside(alone, "in memory"))


def workers(folder, _):
    import dask.array as da
    from distributed import Client

    (X, y), array = medium(folder), calls(folder, 0)
    alone, in_memory = best_fit(X, y), best_fit(array, y)
    with Client(**WORKERS):
        run = best_fit(X, y)
        yield run.row("the .bed file on two workers", run.beside(alone, "in one process"))
        run = best_fit(da.from_array(array, chunks=(-1, 7500)), y)
        yield run.row(
            "int8 from `da.from_array`, on two workers", run.beside(in_memory, "in memory")
        )


def large(folder, _):
    n, p = 50_000, 400_000
    y, covariates = (
        problems.write_plink(folder / "large", n, p, 5000),
        np.random.default_rng(0).normal(size=(n, 10)),
    )
    X, y = fe.read_plink(folder / "large"), y + 0.1 * covariates.sum(axis=1)
    run = best_fit(X, y, 2, covariates=covariates, max_active=3000)
    yield run.row(
        "50,000 x 400,000, .bed, 10 covariates", f"{run.peak / 1e9:.2f} GB of anonymous memory"
    )


def main():
    cases = {case.__name__: case for case in (large, bed, mapped, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases), help=", ".join(cases))
    parser.add_argument("--scratch", help="a folder with 7 GB free")
    parser.add_argument("--adelie-python")
    parser.add_argument("--docs", type=Path, help="the docs folder, to rewrite its table")
    arguments = parser.parse_args()
    lines = ["| X | active columns | seconds | passes | |", "| --- | --- | --- | --- | --- |"]
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        for case in arguments.cases:
            for line in cases[case](Path(folder), arguments):
                lines.append(line)
                print(line, flush=True)
    if arguments.docs:
        replace_section(arguments.docs / "benchmarks.md", "beyond memory", "\n".join(lines))


if __name__ == "__main__":
    main()
