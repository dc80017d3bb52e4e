"""What a model costs, and the longest sequence that fits in 2 GiB."""

from pathlib import Path

import factoid
from factoid.dims import evaluate

model = Path(__file__).with_name("encoder.onnxtxt")

cost = factoid.cost(model)
print(f"macs = {cost.macs}")
for batch in (1, 8, 64):
    sizes = factoid.solve(model, "peak_bytes <= 2*2**30", sizes={"batch": batch}, largest=True).sizes
    print(f"batch {batch}: up to {sizes['seq']} tokens, {evaluate(cost.macs, sizes):.2e} multiply-adds")
