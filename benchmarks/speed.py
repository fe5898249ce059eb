"""Print every speed target beside its measured figure: ``python benchmarks/speed.py [PART...]``."""

import argparse
import warnings

import matplotlib.pyplot as plt
import perceptron
import process
import serving
import training
from timing import Result

from rosenblatt.plot.style import PALETTE

PARTS = {
    "training": training.named,
    "fashion": training.fashion,
    "digits": training.digits,
    "shapes": training.shapes,
    "corners": training.corners,
    "sparse": training.sparse,
    "perceptron": lambda: (Result(*row, "× scikit-learn") for row in perceptron.rows()),
    "predict": serving.predict,
    "partial_fit": serving.partial_fit,
    "table_row": serving.table_row,
    "sharing": process.sharing,
    "start_up": process.start_up,
    "memory": process.memory,
}


def chart(results, path):
    shown = [r for r in results if r.unit.startswith("×") and not r.at_most][::-1]
    labels = [f"{r.work.split(' (')[0].replace('`', '')}  ({r.unit[2:]})" for r in shown]
    figure, ax = plt.subplots(figsize=(9, 1 + 0.3 * len(shown)), layout="constrained")
    ax.barh(labels, [r.measured for r in shown], color=PALETTE[0], label="measured")
    for place, r in enumerate(shown):
        ax.text(1.1 * max(r.measured, r.target), place, f"{r.measured:.3g}", va="center")
    ax.scatter(
        [r.target for r in shown], labels, 200, PALETTE[1], "|", linewidths=3, label="target"
    )
    ax.set(xscale="log", xlim=(0.5, 300), xlabel="times as fast as the peer in brackets")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.legend(loc="upper right")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--chart", metavar="FILE.png")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Work | Target | Measured | Detail |\n|---|---|---|---|")
    results = []
    for part in arguments.parts or PARTS:
        for result in PARTS[part]():
            print(result, flush=True)
            results.append(result)
    if arguments.chart:
        chart(results, arguments.chart)


if __name__ == "__main__":
    main()
