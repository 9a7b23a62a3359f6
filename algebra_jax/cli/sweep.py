import argparse
import sys

from algebra_jax.cli.arguments import add_config, add_hosts, at_least, join_hosts
from algebra_jax.errors import require
from algebra_jax.experiments import slurm
from algebra_jax.experiments.sweep import Sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--workdir", required=True, help="the folder that holds a work directory for each run"
    )
    parser.add_argument("--dry-run", action="store_true", help="list the runs, and start none")
    parser.add_argument("--index", type=at_least(0), help="make only this run of the list")
    parser.add_argument("--slurm", action="store_true", help="submit a job array for each stage")
    parser.add_argument(
        "--sbatch",
        action="append",
        default=[],
        metavar="OPTION",
        help="as in --sbatch=--gpus=1; may be repeated",
    )
    add_hosts(parser)


def run(arguments: argparse.Namespace) -> None:
    require(arguments.slurm or not arguments.sbatch, "--sbatch needs --slurm")
    sweep = Sweep(arguments.config, arguments.overrides, arguments.workdir)
    if arguments.dry_run:
        for index, part in enumerate(sweep.runs):
            print(
                f"{index:>4}  {'finished' if sweep.is_finished(part) else 'to do':<9} {part.name}"
            )
    elif arguments.slurm:
        fields = [f"--config.{name}={value}" for name, value in arguments.overrides.items()]
        command = [
            sys.executable,
            "-m",
            "algebra_jax",
            "sweep",
            f"--config={arguments.config}",
            f"--workdir={sweep.root}",
            *fields,
        ]
        for stage, job in slurm.submit(
            sweep, command + ["--distributed"] * arguments.distributed, arguments.sbatch
        ):
            print(f"Submitted the stage {stage} as job {job}.")
    else:
        require(
            (arguments.index or 0) < len(sweep.runs), f"--index must be below {len(sweep.runs)}"
        )
        join_hosts(arguments)
        sweep.carry_out(sweep.runs if arguments.index is None else [sweep.runs[arguments.index]])
        print(f"Done. For the table and the figure: algebra-jax report {arguments.workdir}")
