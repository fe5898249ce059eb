"""A network learns to invert ten bits, one row at a time."""

from collections.abc import Iterable
from pathlib import Path
from time import perf_counter

from rosenblatt import MLPClassifier, datasets, plot
from rosenblatt.demos.album import Album, Folder

BITS = 10
EPOCHS = 100


def bit_flip(folder: Folder = ".", seed: int | None = 0) -> list[Path]:
    """Train a 10-10-10 network on 300 rows, then try it on all 1,024."""
    X, Y = datasets.bit_flip(300, BITS, random_state=seed)
    album = Album(folder)
    model = MLPClassifier(
        hidden_layer_sizes=(BITS,),
        activation="tanh",
        solver="sgd",
        batch_size=1,
        shuffle=False,
        learning_rate_init=0.01,
        momentum=0.9,
        nesterovs_momentum=False,
        init=0.1,
        alpha=0,
        random_state=seed,
    )
    print(f"{len(X)} random rows of {BITS} bits; each target is the row with every bit inverted.")
    print("epoch  loss per output  milliseconds")
    for epoch in range(1, EPOCHS + 1):
        started = perf_counter()
        model.partial_fit(X, Y, classes=range(BITS))
        elapsed = perf_counter() - started
        print(f"{epoch:5}  {model.loss_curve_[-1] / BITS:15.6f}  {1000 * elapsed:12.2f}")

    patterns = datasets.bit_patterns(BITS)
    predicted = model.predict(patterns)
    seen = {tuple(row) for row in X}
    unseen = next(
        i for i in range(len(patterns) // 3, len(patterns)) if tuple(patterns[i]) not in seen
    )
    print(f"A row not seen in training: {_bits(patterns[unseen])}")
    print(f"The network's prediction:   {_bits(predicted[unseen])}")
    right = (predicted == 1 - patterns).all(axis=1).sum()
    print(f"{right:,} of the {len(patterns):,} possible rows come out right.")
    print(
        "This task is often passed off as XOR, but each output depends on one input and is "
        "linearly separable: no hidden layer is needed. The xor demo has the real thing."
    )

    with album.figure("bit-flip.png", (11, 5), panels=2) as (left, right_panel):
        plot.learning_curve(model, ax=left).set_ylabel("training loss, summed over ten outputs")
        plot.network(model, ax=right_panel)
    return album.paths


def _bits(row: Iterable[float]) -> str:
    return " ".join(str(int(bit)) for bit in row)
