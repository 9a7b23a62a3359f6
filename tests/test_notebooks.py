import importlib.util
import sys
from types import SimpleNamespace

import nbclient
import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

from tests.support import ROOT

# How many results each must show, and as what.
SHOWN = {
    "solve": ("text/latex", 5),
    "bgrpo": ("image/png", 5),
    "hierarchical_attention": ("image/png", 4),
    "building_blocks": ("image/png", 1),
    "inside_a_model": ("image/png", 6),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb")))
@pytest.mark.slow
def test_a_notebook_runs_from_top_to_bottom(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ALGEBRA_JAX_SMOKE", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    kind, count = SHOWN[name]
    assert sum(kind in output.get("data", {}) for output in outputs) == count


@pytest.mark.parametrize("name", SHOWN)
def test_a_fresh_colab_runtime_is_offered_an_upload(name, monkeypatch):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    files, magics = SimpleNamespace(upload=lambda: {"a.whl": b""}), []
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(files=files))
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    shell = SimpleNamespace(run_line_magic=lambda *words: magics.append(words))
    names = {"get_ipython": lambda: shell}
    exec(TransformerManager().transform_cell(notebook.cells[1].source), names)
    assert (names["SOURCE"], magics) == ("a.whl", [("pip", 'install --quiet "{SOURCE}"')])
    trains = any(word in str(notebook.cells) for word in ("aj.train(", "optax"))
    assert ("accelerator" in notebook.metadata) == trains
