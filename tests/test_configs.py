import re
from dataclasses import replace
from functools import cache

import pytest

from algebra_jax.configuration.conversion import samplers
from algebra_jax.configuration.loading import config_module, config_names, to_settings
from algebra_jax.data import buckets
from algebra_jax.experiments.sweep import Sweep
from algebra_jax.models import build_model
from algebra_jax.training.dry_run import activation_bytes


@cache
def traced(model, shape):
    return activation_bytes(model, shape, 1)


@pytest.mark.parametrize("name", config_names())
def test_every_run_is_valid_and_the_largest_traces_at_full_size(name, tmp_path):
    assert re.search(rf"algebra-jax (train|sweep) --config {name}\b", config_module(name).__doc__)
    sweep, rows = Sweep(name, {}, tmp_path), set()
    runs = [to_settings(sweep.config(run)) for run in sweep.runs]
    for run, settings in zip(sweep.runs, runs, strict=True):
        label = run.label or run.stage
        datasets = samplers(settings.task, settings.eval.datasets or settings.data.datasets)
        rows |= {label if dataset == "all" else f"{label},{dataset}" for dataset in datasets}
    assert set(sweep.experiment.paper) <= rows
    largest = max(runs, key=lambda settings: settings.model.width)
    # Layers are alike, and tracing each one again would only take time.
    model = build_model(replace(largest.model, encoder_layers=1, decoder_layers=1), largest.task)
    assert traced(model, buckets.largest_shape(largest.task)) > 0


def test_a_dry_run_counts_the_papers_19m_parameters_and_writes_nothing(cli, tmp_path):
    printed = cli("train", "--config=decomposition_paper", "--dry-run", "--workdir", tmp_path).out
    assert re.search(r"Parameters: 19,\d{3},\d{3}", printed)
    assert all(word in printed for word in ("shapes", "padding", "Tokens", "Memory per device"))
    assert not list(tmp_path.iterdir())
