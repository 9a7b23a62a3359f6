import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a work directory, or DIR:best")
    parser.add_argument("--out", required=True, help="a new folder, which then works as a --model")


def run(arguments: argparse.Namespace) -> None:
    from algebra_jax.training.trained import export_model

    export_model(arguments.model, arguments.out)
