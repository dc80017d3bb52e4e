"""python -m tests.fuzz --graphs N --seed S"""

import argparse
import sys

from .campaign import outcomes


def main():
    parser = argparse.ArgumentParser(description="Holds the facts of random models against ONNX Runtime.")
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first graph; each further graph takes the next")
    options = parser.parse_args()
    runs = faults = died = 0
    for done, outcome in enumerate(outcomes(range(options.seed, options.seed + options.graphs)), 1):
        runs, faults, died = runs + outcome.runs, faults + bool(outcome.report), died + outcome.died
        if outcome.report or outcome.died:
            print(outcome.report or f"seed {outcome.seed}: the process crashed or ran out of time", flush=True)
        if done % 500 == 0 or done == options.graphs:
            print(f"{done} graphs, {runs} runs, {faults} faults, {died} not finished", file=sys.stderr)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
