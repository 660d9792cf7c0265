"""Measure a fit on a memory map of 5 GB, and one on two Dask workers. See docs/beyond-memory.md."""

import argparse
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from compare_peers import problems, replace_section

import fastenet as fe
from fastenet._inputs.request import read_request
from fastenet._workflow.session import opened


def genotypes(file, n, p, order):
    """Write independent counts of 0, 1 and 2, and return a y with 1,000 effects."""
    rng = np.random.default_rng(0)
    X = np.lib.format.open_memmap(file, "w+", np.int8, (n, p), fortran_order=order == "F")
    lines = X if order == "C" else X.T
    for start in range(0, len(lines), 100):
        bits = rng.integers(0, 4, lines[start : start + 100].shape, np.int8)
        lines[start : start + 100] = (bits & 1) + (bits >> 1)
    X.flush()
    signal = X[:, np.sort(rng.choice(p, 1000, replace=False))] @ rng.standard_normal(1000)
    return signal / signal.std() + rng.standard_normal(n) / np.sqrt(3)


def anonymous_memory():
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("RssAnon:")[1].split()[0])


def measured_fit(X, y, **options):
    """`fit_path`, opened up to count the passes. Also the seconds and the peak anonymous bytes."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.01):
            peak[0] = max(peak[0], anonymous_memory())

    threading.Thread(target=watch, daemon=True).start()
    start, request = time.perf_counter(), read_request(X, y, options | {"progress": False})
    with opened(request) as session:
        path = session.path(session.trace(request.grid()), request.spec)
    seconds = time.perf_counter() - start
    done.set()
    return path, seconds, getattr(request.X.data, "passes", 0), peak[0]


def on_disk(folder, order):
    y = genotypes(folder / "X.npy", 10_000, 500_000, order)
    X = np.load(folder / "X.npy", mmap_mode="r")
    fe.fit_path(X[:1000, :20_000], y[:1000], max_active=50, memory_budget=2**26)  # compiles
    path, seconds, passes, peak = measured_fit(X, y, max_active=1000)
    return (
        f"| 10,000 x 500,000 int8, {order} order, memory map | {path.n_active[-1]} | "
        f"{seconds:.1f} | {passes:.1f} passes, {peak / 1e9:.2f} GB of anonymous memory |"
    )


def on_workers(folder, dtype):
    import dask.array as da
    from distributed import Client, wait

    if dtype == "int8":
        y = genotypes(folder / "X.npy", 5000, 400_000, "F")
        X = np.load(folder / "X.npy")
    else:
        X, y = problems.synthetic(2500, 100_000)
        np.save(folder / "X.npy", X)
    alone = min(measured_fit(X, y, max_active=1000)[1] for _ in range(2))
    shape, width = X.shape, X.shape[1] // 16
    del X

    def read(start):
        return np.load(folder / "X.npy", mmap_mode="r")[:, start : start + width].copy("K")

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        parts = client.map(read, range(0, shape[1], width))
        wait(parts)
        lazy = da.hstack([da.from_delayed(part, (shape[0], width), dtype) for part in parts])
        path, seconds, passes, _ = min(
            (measured_fit(lazy, y, max_active=1000) for _ in range(2)), key=lambda run: run[1]
        )
    return (
        f"| {shape[0]:,} x {shape[1]:,} {dtype}, two workers | {path.n_active[-1]} | "
        f"{seconds:.1f} | {seconds / alone:.1f} times the {alone:.1f} s in memory; "
        f"{passes:.0f} round trips |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["F", "C", "float64", "int8"])
    parser.add_argument("--scratch", help="a folder with 5 GB free")
    parser.add_argument("--docs", type=Path, help="the docs folder, to rewrite its table")
    arguments = parser.parse_args()
    lines = ["| X | active columns | seconds | |", "| --- | --- | --- | --- |"]
    for case in arguments.cases:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            lines.append((on_disk if case in "FC" else on_workers)(Path(folder), case))
        print(lines[-1], flush=True)
    if arguments.docs:
        replace_section(arguments.docs / "benchmarks.md", "beyond memory", "\n".join(lines))


if __name__ == "__main__":
    main()
