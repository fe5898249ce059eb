"""Print every speed target beside its measured figure: ``python benchmarks/speed.py [PART...]``."""

import argparse
import warnings

import perceptron
import process
import serving
import training
from timing import Result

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Work | Target | Measured | Detail |\n|---|---|---|---|")
    for part in arguments.parts or PARTS:
        for result in PARTS[part]():
            print(result, flush=True)


if __name__ == "__main__":
    main()
