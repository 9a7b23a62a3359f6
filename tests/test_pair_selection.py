import ast
import importlib
import random
from types import SimpleNamespace

import pytest
import sympy

import algebra_jax
from tests.support import ROOT

FOLDER = ROOT / "examples/pair_selection"


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)
        names = ("buchberger", "systems", "policy", "train", "measure")
        yield SimpleNamespace(**{name: importlib.import_module(name) for name in names})


@pytest.fixture(scope="module")
def params(example):
    return example.train.train(lambda rng: example.systems.random_system(rng, 3, 6, 4), steps=25)


def test_the_example_imports_only_the_public_api():
    for path in FOLDER.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and "algebra_jax" in node.module:
                assert node.module == "algebra_jax"
                assert {alias.name for alias in node.names} <= set(algebra_jax.__all__)


@pytest.mark.parametrize(
    "sizes", [(3, 20, 10, 2, 32003), (2, 9, 4, 2, 2), (5, 3, 5, 2, 7), (3, 3, 3, 4, 32003)]
)
def test_every_way_to_pick_ends_at_sympys_basis(example, params, sizes):
    rng, symbols = random.Random(0), sympy.symbols(f"x:{sizes[0]}")
    options = {"modulus": sizes[-1], "order": "grevlex"}

    def polys(polynomials):
        return [sympy.Poly.from_dict(f, symbols, modulus=sizes[-1]) for f in polynomials]

    for system in (example.systems.random_system(rng, *sizes) for _ in range(3)):
        runs = [
            example.buchberger.by_rule(system, rule, 10**6) for rule in example.buchberger.RULES
        ]
        runs += [
            example.buchberger.Run(system),
            example.policy.beam_over_steps(params, system, 3)[0],
        ]
        example.policy.play(params, runs[-2:-1], 10**6)
        expected = sympy.groebner(polys(system.polynomials), *symbols, **options)
        for run in runs:
            # Within the ideal, and with a leading monomial below each of SymPy's: a Gröbner basis.
            assert all(expected.contains(f.as_expr()) for f in polys(run.polynomials()))
            for lead in (g.monoms("grevlex")[0] for g in expected.polys):
                assert any(example.buchberger.divides(g.lead, lead) for g in run.basis)


def test_training_lowers_the_additions(example, params):
    def additions(params):
        rng = random.Random(1)
        runs = [
            example.buchberger.Run(example.systems.random_system(rng, 3, 6, 4)) for _ in range(200)
        ]
        example.policy.play(params, runs, 10**6)
        return sum(run.additions for run in runs)

    assert additions(params) < 0.97 * additions(example.policy.initial_parameters(0))


def test_the_rules_need_the_additions_that_are_known_for_the_benchmark(example):
    systems = example.measure.generated("3-20-10", 150)
    for rule, reported in (("degree", 136), ("sugar", 161)):
        additions = [example.buchberger.by_rule(s, rule, 10**6).additions for s in systems]
        assert sum(additions) / 150 == pytest.approx(reported, abs=14)
