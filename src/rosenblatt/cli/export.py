"""``rosenblatt export``: write a model as ONNX."""

from argparse import Namespace

from rosenblatt.cli.console import say
from rosenblatt.cli.files import check_outputs, writing
from rosenblatt.estimators.loading import load


def run(args: Namespace) -> None:
    check_outputs([args.out], [args.model])
    if not args.out.lower().endswith(".onnx"):
        raise ValueError(f"Cannot write {args.out}: the name must end in .onnx.")
    model = load(args.model)
    if args.quantiles and not hasattr(model, "predict_quantiles"):
        raise ValueError(
            f"--quantiles needs a table model of a quantity, not a {type(model).__name__}."
        )
    with writing(args.out):
        model.to_onnx(args.out, *[args.quantiles] * bool(args.quantiles))
    say(f"Saved the model as {args.out}")
