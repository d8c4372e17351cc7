"""Snap ML's edges a second. It has no build for our Python, so this runs in another: snap_ml.py EDGES.npy COUNT"""

import sys
import time

import numpy as np
from snapml import GraphFeaturePreprocessor

WEEK = 7 * 86_400

edges, count, theirs = np.load(sys.argv[1]), int(sys.argv[2]), GraphFeaturePreprocessor()
options = theirs.get_params() | {"num_threads": 1, "time_window": WEEK, "vertex_stats_cols": [3, 4]}
options |= {name: WEEK for name in options if name.endswith("_tw")}
theirs.set_params(options | dict.fromkeys(["fan", "degree", "scatter-gather", "temp-cycle", "vertex_stats"], True))
theirs.fit(edges[:-count])
start = time.process_time()
for at in range(len(edges) - count, len(edges)):
    theirs.transform(edges[at : at + 1])
print(round(count / (time.process_time() - start)))
