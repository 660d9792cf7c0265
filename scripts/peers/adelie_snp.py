"""Time adelie on its own SNP file, whose writing is not counted. Usage: adelie_snp.py FOLDER

The folder has int8 calls with -9 for missing, their means and deviations, y and the lambdas.
"""

import os
import sys
import time

import adelie as ad
import numpy as np

os.chdir(sys.argv[1])
file = ad.io.snp_unphased("calls.snpdat")
file.write(np.load("calls.npy"), impute_method="mean", n_threads=2)
file.read()
(mean, deviation), y, lambdas = (np.load(f"{name}.npy") for name in ("moments", "y", "lambdas"))
times = []
for threads in (2, 2, 1):
    X = ad.matrix.standardize(
        ad.matrix.snp_unphased(file, n_threads=threads), mean, deviation, n_threads=threads
    )
    start = time.perf_counter()
    state = ad.grpnet(
        X,
        ad.glm.gaussian(y),
        lmda_path=lambdas,
        early_exit=False,
        progress_bar=False,
        n_threads=threads,
    )
    times.append(time.perf_counter() - start)
print(min(times), state.betas[-1].nnz)
