"""From text, files and SymPy objects to polynomials. Text is parsed, never evaluated."""
