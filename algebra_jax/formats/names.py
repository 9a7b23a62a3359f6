"""Which words are variables.

Prose is made of words, and words side by side would be a product. So a word of several letters is a
variable only if the user has listed it, or if some operator stands right beside it. A name that may
be a product, a heading or a setting is refused too, with what to write instead.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from algebra_jax.errors import InputError
from algebra_jax.formats.lexer import CLOSING, GREEK, OPENING, STARTS, Token
from algebra_jax.formats.notations import FUNCTION

Formula = Sequence[Token]  # closed by an "end" token
_SHORT = re.compile(rf"(?:[^\W\d_]|{'|'.join(GREEK)})(?:[0-9_\[].*)?'*", re.IGNORECASE)
_SETTING_LETTERS = ("p", "q", "n", "N", "k", "K", "d", "m")
_NEAR_LETTERS = 4  # t is like x, and s is not
_ARITHMETIC = ("+", "-", "*", "/", "^")
_ADVICE = "remove it, or if it is a variable, list the variables"


def is_word(name: str) -> bool:
    """False for a letter, Latin or Greek, with any index."""
    return not _SHORT.fullmatch(name)


def _names_in(formula: Formula) -> list[Token]:
    return [token for token in formula if token.kind == "name"]


def _beside_an_operator(formula: Formula) -> Iterator[str]:
    """The names that are used as only a variable could be."""
    for index, token in enumerate(formula):
        if token.kind != "name":
            continue
        before, after = formula[index - 1], formula[index + 1]  # The first is after "end".
        if {before.kind, after.kind} & {"*", "^"} or (before.kind == "number" and token.attached):
            yield token.text
        elif before.kind not in ("name", "number", *CLOSING) and after.kind not in (
            "name",
            *OPENING,
        ):
            # In `Solve -x`, the sign belongs to what follows.
            is_a_sign = after.kind == "-" and not after.attached and formula[index + 2].attached
            if before.kind in (*_ARITHMETIC, "=") or (
                after.kind in (*_ARITHMETIC, "=") and not is_a_sign
            ):
                yield token.text


def refuse_stray_words(formulas: Sequence[Formula], lone_names: bool) -> None:
    """With `lone_names`, a formula that is nothing but a word is taken at its word."""
    variables = {name for formula in formulas for name in _beside_an_operator(formula)}
    for formula in formulas:
        if lone_names and len(formula) == 2:
            continue
        for token, after in pairwise(formula):
            if token.kind != "name" or token.text in variables or not is_word(token.text):
                continue
            # A function's name gets a better message from the parser.
            is_applied = FUNCTION.fullmatch(token.text) and after.kind in STARTS
            if not (is_applied or (after.kind in OPENING and after.attached)):
                cause = f"the word {token.text:.40} is no part of a polynomial: {_ADVICE}"
                raise InputError(cause, *token.place)


def refuse_headings_and_settings(formulas: Sequence[Formula]) -> None:
    """In free text, a line such as `Katsura-4` or `p = 7` parses, and yet is no equation."""
    with_arithmetic = [f for f in formulas if any(token.kind in _ARITHMETIC for token in f)]
    uses = Counter(name for f in formulas for name in {token.text for token in _names_in(f)})
    in_algebra = Counter(name for f in with_arithmetic for name in {t.text for t in _names_in(f)})
    others_are_settings = all(_is_setting(formula) for formula in formulas)
    for formula in formulas:
        names, kinds = _names_in(formula), {token.kind for token in formula}
        if not names:
            continue
        first, own = names[0], int(bool(kinds & set(_ARITHMETIC)))
        is_assigned = formula[0] is first and formula[1].kind == "=" and uses[first.text] == 1
        is_assigned &= [token.text for token in names].count(first.text) == 1
        if is_assigned and is_word(first.text):
            raise InputError(
                f"{first.text:.40} may be a name or a setting: {_ADVICE}", *first.place
            )
        sets_a_letter = is_assigned and first.text in _SETTING_LETTERS and _is_setting(formula)
        if sets_a_letter and not others_are_settings:
            raise InputError(f"{first.text} may be a setting: {_ADVICE}", *first.place)
        is_apart = len(formulas) > 1 and all(in_algebra[token.text] == own for token in names)
        all_words = all(is_word(token.text) for token in names)
        all_capitals = all(is_word(token.text) or token.text[0].isupper() for token in names)
        has_no_sum = not kinds & {"+", "-"} and ("=" not in kinds or any(map(_is_a_word, names)))
        if is_apart and not kinds & {"*", "^"} and (all_words or (all_capitals and has_no_sum)):
            raise InputError(
                f"{first.text:.40} may be a heading or a command, since no other equation has it: "
                f"{_ADVICE}",
                *first.place,
            )


def refuse_strangers(formulas: Sequence[Formula], in_a_list: bool) -> None:
    """Refuses a remark such as `K = Q`, `modulus=7` or `0.5 s` among polynomials.

    A remark is an assignment or a lone quantity, and none of its names is like the others' names.
    So `z = 3` may stand beside equations in x and y, and `r = 3` may not.
    """
    algebra = [f for f in formulas if not _looks_like_a_remark(f, in_a_list)]
    if not any(token.kind in _ARITHMETIC for formula in algebra for token in formula):
        return
    variables = {token.text for formula in algebra for token in _names_in(formula)}
    for formula in formulas:
        names = _names_in(formula)
        if variables and names and not any(_alike(t.text, v) for t in names for v in variables):
            raise InputError(
                f"{names[0].text:.40} may be a setting or a remark, since no polynomial has it: "
                f"{_ADVICE}",
                *names[0].place,
            )


def _looks_like_a_remark(formula: Formula, in_a_list: bool) -> bool:
    names, kinds = [token.text for token in _names_in(formula)], {token.kind for token in formula}
    if formula[0].kind == "name" and formula[1].kind == "=":
        return len(names) <= 2 and not kinds & {"+", "*"} and not _is_zero(formula[2:])
    if "*" in kinds or "=" in kinds:
        return False
    if any(map(is_word, names)):
        return "^" not in kinds and "+" not in kinds
    is_one_term = len(names) == 1 and not kinds & {"+", "-"}
    return is_one_term and not in_a_list and ("^" not in kinds or names[0].isupper())


def _is_zero(side: Formula) -> bool:
    return len(side) == 2 and side[0].text == "0"


def _alike(a: str, b: str) -> bool:
    """Whether two names are the same, both words, both Greek, or letters that lie close."""
    kind_a, kind_b = ((is_word(name), name.startswith(tuple(GREEK))) for name in (a, b))
    return kind_a == kind_b and (any(kind_a) or abs(ord(a[0]) - ord(b[0])) <= _NEAR_LETTERS)


def _is_a_word(token: Token) -> bool:
    return is_word(token.text)


def _is_setting(formula: Formula) -> bool:
    """Whether it has the form `name = constant`."""
    return formula[0].kind == "name" and formula[1].kind == "=" and len(_names_in(formula)) == 1


def refuse_doubtful_names(pairs: Sequence[tuple[Token, Token]]) -> None:
    """With no list of variables, a name may be a product, or one of Singular's monomials."""
    names = {a.text: a for a, _ in reversed(pairs) if a.kind == "name"}
    kinds = {a.kind for a, _ in pairs}
    if not kinds & {"*", "^"}:
        _refuse_short_monomials(names)
    # In `x^2 + 2xy + y^2`, xy is hardly a third variable. One who always writes * is believed.
    if "*" in kinds and not any(
        a.kind in ("number", "name") and b.kind == "name" for a, b in pairs
    ):
        return
    for name, token in reversed(names.items()):
        parts = re.findall(r"[^\W\d_]_?\d*", name)
        known = sum(part in names for part in parts)
        mostly_known = known == len(parts) or (
            "*" not in kinds and known == len(parts) - 1 and parts[0] != "d"
        )
        if (
            len(parts) > 1
            and "".join(parts) == name
            and mostly_known
            and not FUNCTION.fullmatch(name)
        ):
            raise InputError(
                f"{name} is ambiguous: write {'*'.join(parts)} for a product, "
                "or rename the variable",
                *token.place,
            )


def _refuse_short_monomials(names: dict[str, Token]) -> None:
    """`x2` may be Singular's x², unless a name like `x0` or `x1` shows that digits are indices."""
    short = {
        n: re.findall("([A-Za-z])([0-9]*)", n)
        for n in names
        if re.fullmatch("([A-Za-z][0-9]*)+", n)
    }
    factors = [factor for parts in short.values() for factor in parts]
    if any(power == "1" or power.startswith("0") for _, power in factors):
        return
    letters = {letter for letter, _ in factors}
    for name, parts in reversed(short.items()):
        if any(power for _, power in parts) and (len(letters) > 1 or name[0] in names):
            product = "*".join(f"{letter}^{power}" if power else letter for letter, power in parts)
            raise InputError(
                f"{name} is ambiguous: write {product} if it is Singular's short form, "
                "or list the variables",
                *names[name].place,
            )
