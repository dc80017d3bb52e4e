"""Which nodes refuse a feed. It also writes the feed to `failing.npz`, for the option `--inputs`."""

from pathlib import Path

import numpy as np

import factoid

feed = {"ids": np.ones((1, 600), np.int64), "mask": np.ones((1, 500), np.float32)}
feed["cache"] = np.ones((1, 0, 16), np.float32)
np.savez("failing.npz", **feed)

try:
    factoid.infer(Path(__file__).with_name("decoder.onnxtxt"), feed=feed)
except factoid.ConflictError as conflict:
    for refusal in conflict.refusals:
        print(refusal.op_type, refusal.node, refusal.nearest)
