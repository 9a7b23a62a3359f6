"""All reading and writing of people's text and files. Text is parsed, and never evaluated.

The reader is strict: a rule of the grammar accounts for every character, and anything else is an
error. The grammar has four layers, each in one file.

    rows.py     row     = [prompt] [math opening] [number] body [math closing] [number] [comment]
    lists.py    system  = [NAME "="] list | formula, formula, ...
    infix.py    formula = sum ["=" sum], of the tokens in lexer.py and the forms in notations.py
    names.py    a word is a variable only if it is listed, is a letter, or stands by an operator
"""

from algebra_jax.formats import values  # noqa: F401 (it lets `Polynomial` read text)
