"""Every public operation of `Polynomial`, over every kind of field, with every kind of operand."""

import operator
from fractions import Fraction

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy.polys.subresultants_qq_zz import sylvester

from algebra_jax import AlgebraError, Polynomial

a, x, y, alpha = sympy.symbols("a x y alpha")
# For GF(p^k), p and the polynomial of which alpha is a root
FIELDS = {0: (0, 0), 7: (7, 0), 2**31 + 11: (2**31 + 11, 0), 2**89 - 1: (2**89 - 1, 0)}
FIELDS |= {4: (2, alpha**2 + alpha + 1), 9: (3, alpha**2 + 2 * alpha + 2)}
NUMBERS = [
    0,
    3,
    -8,
    Fraction(1, 2),
    Fraction(-7, 3),
    2.0,
    2.7,
    sympy.Integer(5),
    sympy.Rational(3, 4),
]
each_field = pytest.mark.parametrize("field", FIELDS)
few = settings(max_examples=25)


def normal(expression, field):
    """The polynomial that SymPy makes of it. None if a denominator is 0 in the field."""
    p, modulus = FIELDS[field]
    poly = sympy.Poly(sympy.expand(expression), a, x, y, alpha, domain=sympy.QQ)
    if not p:
        return poly.as_expr()
    if any(c.q % p == 0 for c in poly.coeffs()):
        return None
    reduced = sympy.rem(poly.as_expr(), modulus, alpha) if modulus else poly.as_expr()
    terms = sympy.Poly(reduced, a, x, y, alpha, domain=sympy.QQ).as_dict()
    residues = {m: c.p * pow(c.q, -1, p) % p for m, c in terms.items()}
    return sympy.Poly.from_dict(residues, a, x, y, alpha).as_expr()


@st.composite
def polynomials(draw, field):
    """Ours and SymPy's, in one or two variables that come in any order."""
    names = draw(st.sampled_from([[x], [y], [x, y], [y, x], [a, x]]))
    scalars = [1, -1, 2, 5, *([alpha, alpha + 1] if FIELDS[field][1] else [])]
    term = st.tuples(st.sampled_from(scalars), *[st.integers(0, 2)] * len(names))
    terms = draw(st.lists(term, max_size=3))
    value = sympy.Add(*(c * sympy.Mul(*map(pow, names, m)) for c, *m in terms))
    return Polynomial(str(value), field=field, variables=names), normal(value, field)


def operands(field):
    exact = st.sampled_from(NUMBERS).map(lambda n: (n, sympy.Rational(str(n))))
    return polynomials(field) | exact | st.just((x * y - 2, x * y - 2))


def agrees(ours, expected, field):
    return normal(ours.to_sympy(), field) == normal(expected, field)


@each_field
@few
@given(data=st.data())
def test_arithmetic_on_either_side(field, data):
    (f, theirs), (g, other) = data.draw(polynomials(field)), data.draw(operands(field))
    for operation in (operator.add, operator.sub, operator.mul):
        if normal(other, field) is None:
            with pytest.raises(AlgebraError):
                operation(f, g)
            continue
        assert agrees(operation(f, g), operation(theirs, other), field)
        if not isinstance(g, sympy.Basic):  # SymPy's own operator would come first.
            assert agrees(operation(g, f), operation(other, theirs), field)
    assert (f == g) == (theirs == normal(other, field))
    assert agrees(-f, -theirs, field) and agrees(f**3, theirs**3, field)
    assert bool(f) == (theirs != 0)
    if isinstance(g, Polynomial) and f == g:
        assert hash(f) == hash(g)


@each_field
@few
@given(data=st.data())
def test_division(field, data):
    (f, theirs), (g, other) = data.draw(polynomials(field)), data.draw(operands(field))
    if not normal(other, field):
        for operation in (divmod, operator.truediv, operator.floordiv, operator.mod):
            with pytest.raises(AlgebraError):
                operation(f, g)
        return
    quotient, remainder = divmod(f, g)
    assert normal(quotient.to_sympy() * other + remainder.to_sympy(), field) == theirs
    assert (f // g, f % g, (f * g) / g, (f * g) % g) == (quotient, remainder, f, 0)
    assert (f.exact_quotient(g) is None) == bool(remainder)


@each_field
@few
@given(data=st.data())
def test_composition_derivatives_and_resultants(field, data):
    (f, theirs), (g, other) = (data.draw(polynomials(field)) for _ in range(2))
    symbols = sympy.symbols(f.ring.names)
    inner = [data.draw(polynomials(field) | st.just((3, 3))) for _ in symbols]
    replaced = theirs.xreplace({s: sympy.S(h) for s, (_, h) in zip(symbols, inner, strict=True)})
    assert agrees(f.compose([h for h, _ in inner]), replaced, field)
    for variable in (x, "y", 0):
        symbol = symbols[0] if variable == 0 else sympy.Symbol(str(variable))
        assert agrees(f.derivative(variable), theirs.diff(symbol), field)
    if theirs.has(x) and other.has(x):
        assert agrees(f.resultant(g, "x"), sylvester(theirs, other, x).det("berkowitz"), field)
    assert f.degree == (sympy.Poly(theirs, a, x, y).total_degree() if theirs != 0 else -1)
    assert Polynomial(str(f), field=field) == f


@each_field
@few
@given(data=st.data())
def test_factors_and_gcds(field, data):
    (f, theirs), (g, other) = (data.draw(polynomials(field)) for _ in range(2))
    product, (p, modulus) = f * g, FIELDS[field]
    try:
        (unit, factors), common = product.factor(), product.gcd(f * f)
    except AlgebraError:  # Some fields have these only in one variable.
        assert (modulus or p > 2**31) and len(
            (theirs.free_symbols | other.free_symbols) - {alpha}
        ) > 1
        return
    whole = Polynomial(1, field=field).scaled(unit)
    for factor, power in factors:
        whole *= factor**power
        if not modulus and (not p or len(factor.support) == 1):
            assert sympy.Poly(factor.to_sympy(), **{"modulus": p} if p else {}).is_irreducible
    assert whole == product
    assert not common or (common % f == 0 and product % common == 0 == (f * f) % common)
    if not modulus and f and g:
        domain = sympy.GF(p) if p else sympy.QQ
        expected = sympy.gcd(*(sympy.Poly(h, a, x, y, domain=domain) for h in (theirs, other)))
        assert f.gcd(g).degree == expected.total_degree()


@pytest.mark.parametrize(
    "call",
    [
        lambda: Polynomial("x^2-y").resultant(Polynomial("x-a")),
        lambda: Polynomial("x") + Polynomial("x", field=7),
        lambda: Polynomial("x") + "y",
        lambda: Polynomial("x") + float("nan"),
        lambda: Polynomial("x") * 1j,
        lambda: Polynomial("x") + sympy.sqrt(2),
        lambda: Polynomial("x") ** -1,
        lambda: Polynomial("x") ** 0.5,
        lambda: 2 ** Polynomial("x"),
        lambda: Polynomial("x") / Polynomial("y"),
        lambda: Polynomial("x*y").compose([1]),
        lambda: Polynomial("x").derivative(3),
        lambda: Polynomial("0").leading_term(),
        lambda: Polynomial(sympy.Poly(x**2 + 3, x, modulus=4)),
    ],
)
def test_what_has_no_value_is_our_own_error(call):
    with pytest.raises(AlgebraError):
        call()


def test_the_values_that_were_once_wrong():
    assert Polynomial("x^2*y").compose([Polynomial("a"), Polynomial("b")]) == Polynomial("a^2*b")
    assert Polynomial("x", field=7) * Fraction(1, 2) == Polynomial("4x", field=7)
    assert Polynomial("x") + 2.7 == Polynomial("x + 27/10")
    assert len(Polynomial("x^2-1", field=2**31 + 11).factor()[1]) == 2
    assert (Polynomial("3") == 3, Polynomial("3").derivative("x")) == (True, 0)


def test_a_coefficient_of_an_extension_field_multiplies_as_that_element():
    f = Polynomial("alpha*x + 1", field=9)
    unit, [(factor, _)] = f.factor()
    assert unit * factor == f.content() * f.primitive() == f.primitive().scaled(f.content()) == f
    assert f - f.leading_term()[1] * Polynomial("x", field=9) == 1
    assert 3 * f == 0


def test_two_symbols_of_one_name_are_refused():
    with pytest.raises(AlgebraError, match="both named x"):
        Polynomial(sympy.Symbol("x", positive=True) - x)
