import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccsn_eos_kedro.reporting.cells import Bold
from ccsn_eos_kedro.reporting.latex import to_latex
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

SPECIAL_NAMES = [
    "BHBΛφ",
    "[1]",
    "*",
    "a_b&c#%",
    r"\undefined{",
    "^^5c~",
    "two\n\nlines",
    "Шен",
    "日本",
    "🙂",
]


@pytest.fixture
def typeset(tmp_path):
    """Compile tables with just the packages that they declare, and return the PDF's text."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not on PATH")

    def compile_tables(*tables):
        files = [table.render_files()[".tex"].decode("ascii") for table in tables]
        packages = re.search(r"\\usepackage\{.*\}", files[0])[0]
        preamble = [r"\documentclass{article}\usepackage[margin=15mm]{geometry}", packages]
        document = [*preamble, r"\begin{document}", *files, r"\end{document}"]
        (tmp_path / "paper.tex").write_text("\n".join(document))
        command = ["pdflatex", "-interaction=batchmode", "-no-shell-escape", "paper.tex"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
        log = (tmp_path / "paper.log").read_text("latin-1")
        assert not re.findall("^(?:!|Missing character).*\n.*", log, re.MULTILINE)
        assert process.returncode == 0
        return subprocess.check_output(["pdftotext", tmp_path / "paper.pdf", "-"]).decode()

    return compile_tables


def test_special_characters_compile_in_captions_headers_and_cells(typeset):
    data = pd.DataFrame({"eos": SPECIAL_NAMES} | {name: Bold(name) for name in SPECIAL_NAMES})
    short_table = Table("T", " ".join(SPECIAL_NAMES), Source(" ".join(SPECIAL_NAMES)), data)
    long_table = Table("T", short_table.caption, short_table.source, pd.concat([data] * 5))
    text = typeset(short_table, long_table, Table("T", "", Source("none"), data[:0]))
    assert re.search("BHBΛ[φϕ]", text)
    assert all(word in text for word in ["[1]", "Shen", "undefined", "two lines"])


@pytest.mark.slow
def test_every_character_compiles(typeset):
    characters = [chr(code) for code in range(0x3100)] + ["𝛼", "𝒜", "ﬁ", chr(sys.maxunicode)]
    rows = ["".join(characters[offset : offset + 20]) for offset in range(0, len(characters), 20)]
    assert "ABC" in typeset(Table("T", "", Source("all"), pd.DataFrame({"text": rows})))


@pytest.mark.parametrize("row_count", [9, 90])
def test_wide_table_is_split_to_fit_the_page(typeset, row_count):
    names = [f"GShenFSU{number}.1" for number in range(18)]
    data = pd.DataFrame({"model": range(row_count)} | dict.fromkeys(names, "96.8 ± 2.4"))
    table = Table("T", "", Source("wide"), data)
    headers = [subtable.header for subtable in table.split_columns()]
    assert headers == [["model", *names[:9]], ["model", *names[9:]]]
    text = typeset(table)
    assert all(name in text for name in names)
    assert text.count("96.8") == 18 * row_count


@given(st.text())
def test_any_text_is_encoded_as_printable_ascii_with_special_characters_escaped(text):
    code = to_latex(text)
    assert re.fullmatch("[ -~]*", code)
    assert not re.search(r"(?<!\\)[&%#]", code)
