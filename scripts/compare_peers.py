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

import numpy as np
from scipy import sparse

import fastenet as fe

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "asv_bench"))
from benchmarks import problems  # noqa: E402
from benchmarks.cases import BREADTH, PEERS, SUITES  # noqa: E402

CD = '`solver="cd"`'


def time_fastenet(case, X, y, **options):
    options |= case.fit_options(X.shape[1]) | {"progress": False}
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
            probe = [arguments.rscript, "-e", "library(glmnet)"]
            run = [arguments.rscript, HERE / "peers/glmnet.R"]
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


def measure(case, arguments, commands, with_cd):
    X, y = case.data(arguments.data, arguments.seed)
    Z, scale = problems.standardized(X)
    settings, results = (case.l1_ratio, case.family, case.group_size), {}
    for name, options in [("fastenet", {})] + [(CD, {"solver": "cd"})] * with_cd:
        seconds, path = time_fastenet(case, X, y, **options)
        coef = path.coef.toarray().reshape(len(path), -1, X.shape[1])
        shift = 0 if sparse.issparse(X) else coef @ X.mean(axis=0, dtype=float)
        ours, intercept = coef * scale, path.intercept.reshape(len(path), -1) + shift
        worst = problems.violation(Z, y, path.lambdas, ours, intercept, *settings)
        results[name] = {"seconds": seconds, "violation": worst}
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
    return {"problem": case.describe(X.shape), "results": results}


def lead(row, ours="fastenet"):
    peers = [
        each.get("seconds", math.inf) for name, each in row["results"].items() if name in PEERS
    ]
    return min(peers, default=math.nan) / row["results"][ours]["seconds"]


def mean_lead(rows, ours="fastenet"):
    return np.exp(np.log([lead(row, ours) for row in rows]).mean())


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
    solvers = [
        each for each in ("fastenet", CD, *PEERS) if any(each in row["results"] for row in rows)
    ]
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
    if suite in ("dense", *BREADTH):
        text += f"\n\nGeometric mean of the leads: **{mean_lead(rows):.1f}x**."
    if CD in solvers:
        text += f" With {CD} it is {mean_lead(rows, CD):.1f}x."
    return text


def chart(tables, file):
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(figsize=(9, 9), layout="constrained")
    start = 0
    for suite, rows in tables.items():
        places, leads = start + np.arange(len(rows)), np.array(list(map(lead, rows)))
        bars = ax.barh(places, leads - 1, left=1, label=f"{suite}: {mean_lead(rows):.1f}x")
        ax.bar_label(bars, [f"{each:.2g}x" for each in leads], padding=3, fontsize="small")
        start += len(rows)
    names = [row["problem"] for rows in tables.values() for row in rows]
    ax.set_yticks(range(start), names, fontsize="small")
    ax.axvline(1, color="0.2", linewidth=1)
    ax.set(xscale="log", xlim=(0.1, 50), ylim=(start, -1), title="A certified 100-lambda path")
    ax.set_xticks([0.1, 0.3, 1, 3, 10, 30], ["0.1", "0.3", "1", "3", "10", "30"])
    ax.set_xlabel("times faster than the fastest peer at its defaults; under 1 is a loss")
    ax.legend(title="geometric mean", loc="upper left")
    figure.savefig(file, dpi=90)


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
    parser.add_argument("--seed", type=int, default=0, help="the solver was tuned on 0")
    parser.add_argument(
        "--docs", type=Path, help="the docs folder, to rewrite its tables and chart"
    )
    arguments = parser.parse_args()
    commands, tables = installed_peers(arguments), {}
    for suite in arguments.suites:
        rows = tables[suite] = []
        for case in SUITES[suite]:
            if arguments.data or not case.needs_real_data:
                rows.append(measure(case, arguments, commands, with_cd=suite == "dense"))
                print(json.dumps(rows[-1]), file=sys.stderr, flush=True)
        print(f"\n## {suite}\n\n{markdown(suite, rows)}", flush=True)
        if arguments.docs and rows:
            replace_section(arguments.docs / "benchmarks.md", suite, markdown(suite, rows))
    if arguments.docs and tables.keys() >= {"dense", *BREADTH}:
        chart(
            {name: tables[name] for name in ("dense", *BREADTH)},
            arguments.docs / "images/speed.png",
        )


if __name__ == "__main__":
    main()
