import json

import pytest
import sympy

from algebra_jax import AlgebraError, InputError, decompose, load_model
from algebra_jax.data.sampling import held_out
from algebra_jax.data.workers import Workers
from algebra_jax.solving.guided_search import BeamSearch
from algebra_jax.solving.options import Options
from algebra_jax.tasks.decomposition.problem import DecompositionProblem
from tests.support import oracle, oracle_composed, poly


def assert_verified(record):
    f, outer = oracle(record["f"]), oracle(record["outer"])
    assert record["status"] == "verified"
    assert oracle_composed(record["outer"], record["inner"]).expand() == f
    degrees = sympy.total_degree(outer), max(sympy.total_degree(oracle(h)) for h in record["inner"])
    assert min(degrees) >= 2
    assert degrees[0] * degrees[1] == sympy.total_degree(f)
    assert len(record["inner"]) <= record["max_inner"]


@pytest.fixture(scope="module")
def problems():
    found = held_out(load_model("decomposition").settings.task, "test", 60, Workers())
    return [problem for problem in found if len(problem.f) <= 16][:24]


@pytest.fixture(scope="module")
def problem_file(problems, tmp_path_factory):
    path = tmp_path_factory.mktemp("problems") / "problems.jsonl"
    path.write_text("".join(json.dumps(problem.to_record()) + "\n" for problem in problems))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "2*(3*x^3 + 2*x^2 - x)^2 - 5*(3*x^3 + 2*x^2 - x) + 1",
        "(2*E - I*S - N)^2 - 3*(2*E - I*S - N) - 4",
        "(b0*b1 + b2^2)^3/7 + 128",
    ],
)
def test_one_inner_polynomial_in_any_names(text):
    assert_verified(decompose(text, max_inner=1).to_record())


@pytest.mark.parametrize("text", ["x^6 + x + 1", "x^7*y + 1 - x^7*y + x^5", "x^2", "5", "0"])
def test_indecomposable_is_said_only_when_shown(text):
    assert decompose(text).status == "indecomposable"
    assert (
        decompose("x^4 + x^3*y + x^2*y^2 + 7*y^4 + x*y^2 + 3*x + y^3", method="exact").status
        != "indecomposable"
    )


def test_sympy_goes_in_and_comes_out_with_its_own_symbols():
    x = sympy.Symbol("x", positive=True)
    result = decompose(((x**2 + x) ** 3 + 1).expand())
    assert result.inner == [x**2 + x]
    assert "x^{2} + x" in result._repr_latex_()
    with pytest.raises(InputError, match="not a polynomial"):
        decompose(sympy.sin(x))


def test_completion_and_auto_add_to_the_shipped_model(cli, problem_file):
    solved = []
    for flags in (["--method=model", "--no-completion"], ["--method=model"], []):
        records = cli("decompose", "--file", problem_file, "--json", "--beam=10", *flags).records
        assert len(records) == 24
        solved.append([record for record in records if record["status"] != "not_found"])
        for record in solved[-1]:
            assert_verified(record)
    assert 6 <= len(solved[0]) <= len(solved[1]) <= len(solved[2])
    assert all(1 <= record["rank"] <= 10 for record in solved[1])


def test_evaluation_counts_what_sympy_confirms(cli, problem_file, tmp_path):
    saved = tmp_path / "predictions.jsonl"
    [summary] = cli(
        "evaluate",
        "--model=decomposition",
        "--beam=10",
        "--file",
        problem_file,
        "--json",
        "--predictions",
        saved,
    ).records
    ranks = []
    for outcome in map(json.loads, saved.read_text().splitlines()):
        for prediction in outcome["predictions"][:3]:
            answer, problem = prediction["answer"], outcome["problem"]
            fits = answer and len(answer["inner"]) <= problem["max_inner"]
            assert prediction["correct"] == bool(
                fits and oracle_composed(**answer).expand() == oracle(problem["f"])
            )
        ranks.append(outcome["rank"] or 99)
    for width in (2, 5, 10):
        low, high = summary["intervals"][f"beam@{width}"]
        assert (
            low < summary["metrics"][f"beam@{width}"] == sum(r <= width for r in ranks) / 24 <= high
        )


def test_variants_map_their_answers_back_to_the_input(problems):
    halved = [
        DecompositionProblem(poly(f"({p.f})/2".replace("a", "t")), p.max_inner) for p in problems
    ]
    found = BeamSearch("decomposition", Options(beam=10, completion=False)).persistently(halved)
    assert any(found)
    for result in filter(None, found):
        assert_verified(result.to_record())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "model"}, "degrees up to 9"),
        ({"method": "guess"}, "one of auto"),
        ({"model": "groebner"}, "is for GroebnerTask"),
        ({"model": "decompositon"}, "did you mean decomposition"),
        ({"beam": 0}, "beam"),
        ({"max_inner": 0}, "max_inner"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(AlgebraError, match=cause):
        decompose("x^12 + y", **options)


@pytest.mark.parametrize("power", [197, 198])
def test_a_wrong_candidate_is_dropped_before_it_explodes(power):
    assert decompose(f"x^200 + x^{power}*(a+b+c+d+u+v)", max_inner=1).status == "indecomposable"


def test_another_field_is_refused_and_a_failure_names_the_variables(cli, tmp_path):
    for name, text in (("in.jsonl", '{"f": "x^4 + x", "field": 2}'), ("in.ms", "x\n2\nx^4+x")):
        (tmp_path / name).write_text(text)
        assert cli("decompose", "--file", tmp_path / name).status == 2
    assert str(decompose("(xy + 1)^2")).endswith("in xy")
