"""A tanh network on the WISDM activities: saliency against the number of removed weights."""

import sys

import numpy as np
import pandas as pd
from common import DATA, print_table, timed

from symeq.learn.network import fit_network

frame = pd.read_csv(DATA / "real" / "wisdm_features.csv").drop(columns="user")
held_out = np.random.default_rng(0).random(len(frame)) < 0.2
frame = frame.fillna(frame[~held_out].median(numeric_only=True))
train, test = frame[~held_out], frame[held_out]

rows = []
for name, options in [
    ("Unpruned", {"prune": False}),
    ("Pruned, autoencoder start", {"autoencoder": True}),
    ("Pruned", {}),
]:
    seconds, network = timed(fit_network, train, "activity", family="multinomial", **options)
    accuracy = np.mean(network.predict(test) == test["activity"])
    rows.append([name, network.size, f"{network.log_evidence:.0f}", f"{accuracy:.1%}", f"{seconds:.0f}"])
print_table(["Network", "Weights", "Log evidence", "Held-out accuracy", "Seconds"], rows)

rows = []
for start in range(0, len(network.pruning), 50):
    part = network.pruning[start : start + 50]
    saliency = np.median([removal.saliency for removal in part])
    rows.append([f"{start + 1} to {start + len(part)}", f"{saliency:.2g}", f"{part[-1].log_evidence:.0f}"])
print_table(["Weights removed", "Median saliency", "Log evidence after"], rows)
if len(sys.argv) > 1:
    network.plot_saliency().figure.savefig(sys.argv[1])
