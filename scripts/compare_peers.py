"""Time fastenet beside R glmnet, adelie, scikit-learn, celer and skglm. See docs/benchmarks.md.

A peer that is not installed is skipped, and so is real data if --data is not given.
"""

import argparse
import json
import math
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

import fastenet as fe

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "asv_bench"))
from benchmarks import problems  # noqa: E402

PEERS = "glmnet", "adelie", "scikit-learn", "celer", "skglm"
WIDE = 500, 20_000, "AR 0.5"


class Case(NamedTuple):
    source: str | tuple
    note: str = ""
    l1_ratio: float = 1.0
    family: str = "gaussian"
    peers: tuple = PEERS[:2]
    call: str = "path"
    group_size: int = 1
    options: tuple = ()
    thresh: float = 1e-7


SUITES = {
    "dense": [
        Case(source, l1_ratio=l1_ratio, peers=PEERS)
        for source, l1_ratio in [
            ("gasoline", 1),
            ("leukemia", 1),
            ("leukemia", 0.5),
            ("wheat", 1),
            ("mice", 1),
            ((500, 20_000, "equi 0.5"), 1),
            ((500, 20_000, "AR 0.9"), 0.5),
            (WIDE, 0.1),
            ((1000, 100_000, "AR 0.5"), 1),
            ((50_000, 500, "equi 0.5"), 1),
        ]
    ],
    "sparse": [
        Case("packages"),
        Case(
            "packages",
            "tol 1e-3, glmnet at thresh 1e-11",
            peers=PEERS[:1],
            options=(("tol", 1e-3),),
            thresh=1e-11,
        ),
    ],
    "workflow": [
        Case(WIDE, "10-fold CV", peers=PEERS[:1], call="cv"),
        Case(
            WIDE, "10-fold CV, one thread", peers=PEERS[:1], call="cv", options=(("n_threads", 1),)
        ),
        Case(WIDE, "refit", peers=PEERS[:1], call="refit", options=(("refit", True),)),
        Case(WIDE, "one small lambda", call="single"),
        Case(WIDE, "ridge", l1_ratio=0),
        Case(WIDE, l1_ratio=0.01),
        Case((2000, 2000, "AR 0.5")),
    ],
    "families": [
        *(Case(WIDE, family=family) for family in ("binomial", "poisson", "cox")),
        *(Case(WIDE, family=family, peers=PEERS[:1]) for family in ("multinomial", "gamma")),
        *(
            Case(source, family="binomial")
            for source in (
                "leukemia",
                "mice",
                (100, 20, "AR 0.5"),
                (20_000, 200, "AR 0.5"),
                "packages",
            )
        ),
    ],
    "groups": [
        Case((20_000, 200, "AR 0.5"), "groups of 5", peers=PEERS[1:2], group_size=5),
        *(Case(WIDE, f"groups of {size}", peers=PEERS[1:2], group_size=size) for size in (5, 50)),
        Case(
            WIDE, "groups of 5, adelie at tol 1e-14", peers=PEERS[1:2], group_size=5, thresh=1e-14
        ),
        Case(WIDE, family="multigaussian"),
    ],
}


def time_fastenet(case, X, y):
    options = {
        "l1_ratio": case.l1_ratio,
        "family": case.family,
        "progress": False,
        **dict(case.options),
    }
    if case.group_size > 1:
        options["groups"] = np.arange(X.shape[1]) // case.group_size
    path = fe.fit_path(X, y, **options)
    call = {
        "cv": lambda: (
            fe.cross_validate(X, y, np.arange(len(y)) % 10, lambdas=lambdas, **options).path
        ),
        "single": lambda: fe.fit(X, y, lambdas[-1], **options).path,
    }.get(case.call, lambda: fe.fit_path(X, y, **options))
    lambdas, times = path.lambdas, []
    while len(times) < 30 and sum(times) < 2:
        start = time.perf_counter()
        path = call()
        times.append(time.perf_counter() - start)
    return min(times), path


def write_problem(folder, case, Z, y, lambdas):
    if sparse.issparse(Z):
        Z.indices.astype(np.int32).tofile(folder / "indices")
        Z.indptr.astype(np.int32).tofile(folder / "indptr")
    (Z.data if sparse.issparse(Z) else Z.T).tofile(folder / "X")
    y.astype(float).T.tofile(folder / "y")
    lambdas.tofile(folder / "lambdas")
    task = {"n": Z.shape[0], "p": Z.shape[1]}
    task |= {
        key: getattr(case, key) for key in ("family", "l1_ratio", "call", "group_size", "thresh")
    }
    (folder / "task.dcf").write_text("".join(f"{key}: {value}\n" for key, value in task.items()))


def installed_peers(arguments):
    """The start of the command that runs each."""
    commands = {}
    for peer in PEERS:
        if peer == "glmnet":
            probe, run = (
                [arguments.rscript, "-e", "library(glmnet)"],
                [arguments.rscript, HERE / "peers/glmnet.R"],
            )
        else:
            python = arguments.adelie_python if peer == "adelie" else sys.executable
            probe = [
                python,
                "-c",
                f"import threadpoolctl, {peer.replace('scikit-learn', 'sklearn')}",
            ]
            run = [python, HERE / "peers/python_peer.py"]
        wanted = peer in arguments.peers and shutil.which(probe[0])
        if wanted and not subprocess.run(probe, capture_output=True).returncode:
            commands[peer] = run
        else:
            print(f"skipping {peer}", file=sys.stderr)
    return commands


def measure(case, arguments, commands):
    if isinstance(case.source, str):
        X, y = problems.real(arguments.data, case.source, case.family)
    else:
        X, y = problems.synthetic(*case.source, case.family, arguments.seed)
    seconds, path = time_fastenet(case, X, y)
    Z, scale = problems.standardized(X)
    settings = case.l1_ratio, case.family, case.group_size
    coef = path.coef.toarray().reshape(len(path), -1, X.shape[1])
    intercept = path.intercept.reshape(len(path), -1) + (
        0 if sparse.issparse(X) else coef @ X.mean(axis=0, dtype=float)
    )
    ours = coef * scale
    results = {
        "fastenet": {
            "seconds": seconds,
            "violation": problems.violation(Z, y, path.lambdas, ours, intercept, *settings),
        }
    }
    with tempfile.TemporaryDirectory() as name:
        folder, fastest = Path(name), 100.0
        write_problem(folder, case, Z, y, path.lambdas)
        for peer in (each for each in case.peers if each in commands):
            limit = math.ceil(2 * fastest + 1)  # a peer far behind another need not finish
            run = subprocess.run(
                [*commands[peer], folder, peer, str(limit)], capture_output=True, text=True
            )
            if not (folder / "answer").exists():
                is_late = run.returncode == -signal.SIGALRM
                results[peer] = {"over": limit} if is_late else {"failed": run.stderr[-300:]}
                continue
            answer = np.fromfile(folder / "answer")
            (folder / "answer").unlink()
            intercept, coef = np.split(answer[2:], [int(answer[1])])
            coef = coef.reshape(-1, *ours.shape[1:])
            worst = problems.violation(
                Z, y, path.lambdas, coef, intercept.reshape(len(coef), -1), *settings
            )
            results[peer] = {"seconds": answer[0], "violation": worst, "lambdas": len(coef)}
            if case.thresh < 1e-7:
                results[peer]["difference"] = np.abs(coef - ours[: len(coef)]).max()
            fastest = min(fastest, answer[0])
    name = case.source if isinstance(case.source, str) else case.source[2]
    notes = [
        case.family != "gaussian" and case.family,
        0 < case.l1_ratio < 1 and f"l1_ratio {case.l1_ratio}",
        case.note,
    ]
    return {
        "problem": ", ".join(filter(None, [f"{name} {X.shape[0]:,} x {X.shape[1]:,}", *notes])),
        "results": results,
    }


def lead(row):
    peers = [
        each["seconds"]
        for name, each in row["results"].items()
        if name != "fastenet" and "seconds" in each
    ]
    return min(peers, default=math.nan) / row["results"]["fastenet"]["seconds"]


def cell(result):
    if "seconds" not in result:
        return f"over {result['over']}" if "over" in result else "failed" if result else ""
    details = [f"{result['violation']:.0e}"]
    details += [f"stopped at lambda {result.get('lambdas')}"] * (
        1 < result.get("lambdas", 100) < 100
    )
    details += [f"coefficients within {result.get('difference', 0):.0e}"] * ("difference" in result)
    return f"{result['seconds']:.3g} ({'; '.join(details)})"


def markdown(suite, rows):
    solvers = [each for each in ("fastenet", *PEERS) if any(each in row["results"] for row in rows)]
    lines = [["problem", *solvers, "lead"], ["---"] * (len(solvers) + 2)]
    lines += [
        [
            row["problem"],
            *(cell(row["results"].get(each, {})) for each in solvers),
            f"**{lead(row):.2f}x**",
        ]
        for row in rows
    ]
    text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if suite == "dense":
        mean = np.exp(np.log(list(map(lead, rows))).mean())
        text += f"\n\nGeometric mean of the leads: **{mean:.1f}x**."
    return text


def chart(rows, file):
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(figsize=(8, 3.8), layout="constrained")
    bars = ax.barh([row["problem"] for row in rows], list(map(lead, rows)))
    ax.bar_label(bars, fmt="%.1fx", padding=3)
    ax.axvline(1, color="0.2", linewidth=1)
    ax.yaxis.set_inverted(True)
    ax.margins(x=0.1)
    ax.set(
        xlabel="times faster than the fastest peer at its defaults",
        title="A certified 100-lambda path",
    )
    figure.savefig(file, dpi=100)


def replace_section(page, name, text):
    """Rewrite what lies between a page's two markers for `name`."""
    marker = f"<!-- {name} -->"
    before, _, after = page.read_text().split(marker)
    page.write_text(f"{before}{marker}\n{text}\n{marker}{after}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument("--data", help="the folder of the real data sets")
    parser.add_argument("--peers", nargs="*", default=PEERS)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--adelie-python", default=sys.executable)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--docs", type=Path, help="the docs folder, to rewrite its tables and chart"
    )
    arguments = parser.parse_args()
    commands = installed_peers(arguments)
    for suite in arguments.suites:
        rows = []
        for case in SUITES[suite]:
            if arguments.data or not isinstance(case.source, str):
                rows.append(measure(case, arguments, commands))
                print(json.dumps(rows[-1]), file=sys.stderr, flush=True)
        print(f"\n## {suite}\n\n{markdown(suite, rows)}", flush=True)
        if arguments.docs and rows:
            replace_section(arguments.docs / "benchmarks.md", suite, markdown(suite, rows))
            if suite == "dense":
                chart(rows, arguments.docs / "images/speed.png")


if __name__ == "__main__":
    main()
