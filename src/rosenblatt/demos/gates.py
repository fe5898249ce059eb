"""XOR, which no line separates, and parity, its generalisation to many bits."""

from pathlib import Path

from rosenblatt import MLPClassifier, Perceptron, datasets, plot
from rosenblatt.demos.album import Album, Folder


def xor(folder: Folder = ".", seed: int | None = 0) -> list[Path]:
    """Try three models on XOR, then teach a network 8-bit parity."""
    album = Album(folder)
    X, y = datasets.logic_gate("xor")
    network = _network(6, len(X), seed)
    models: dict[str, Perceptron | MLPClassifier] = {
        "Perceptron": Perceptron(max_iter=100, tol=None, random_state=seed),
        "Perceptron, polynomial φ": Perceptron(feature_map="polynomial", random_state=seed),
        "MLP, 6 hidden units": network,
    }
    print(f"{'XOR of 00, 01, 10, 11':28}{y}")
    for name, model in models.items():
        predicted = model.fit(X, y).predict(X)
        right = (predicted == y).sum()
        verdict = "succeeds" if right == len(y) else "fails"
        print(f"{name.replace('φ', 'phi'):28}{predicted}  {right} of 4 right: {verdict}")
    print("No line separates XOR. The product x1*x2, or a hidden layer, bends the boundary.")

    bits, odd = datasets.parity(8)
    # Inputs of -1 and +1 start each tanh unit in the middle of the cube, where it learns fastest.
    signs = 2 * bits - 1
    counter = _network(32, len(signs), seed).fit(signs, odd)
    right = (counter.predict(signs) == odd).sum()
    print(
        f"8-bit parity, 32 hidden units: {right} of {len(odd)} patterns right "
        f"after {counter.n_iter_} epochs on all of them."
    )

    with album.figure("xor.png", (13, 3.7), panels=3) as panels:
        for ax, (name, model) in zip(panels, models.items(), strict=True):
            plot.decision_regions(model, X, y, ax=ax)
            ax.set_title(f"{name}: {model.score(X, y):.0%} right")
    with album.figure("xor-network.png", (11, 4.8), panels=2) as (left, right_panel):
        plot.network(network, ax=left)
        plot.hidden_units(network, X, y, ax=right_panel)
    with album.figure("parity.png", (6, 3.8)) as ax:
        plot.learning_curve(counter, ax=ax).set_title("Learning 8-bit parity")
    return album.paths


def _network(width: int, batch_size: int, seed: int | None) -> MLPClassifier:
    return MLPClassifier(
        hidden_layer_sizes=(width,),
        activation="tanh",
        batch_size=batch_size,
        learning_rate_init=0.03,
        max_iter=3000,
        n_iter_no_change=100,
        random_state=seed,
    )
