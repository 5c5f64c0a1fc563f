"""The terms that pages explain. ``glossary.md`` is their only definition."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

_QUOTED_PATTERN = '(?<![^"“]){}(?![^"”])'


@dataclass(frozen=True)
class Term:
    """A row of the glossary. `name` lists its spellings, with commas between them."""

    name: str
    meaning: str
    is_verdict: bool


@cache
def load_terms() -> dict[str, Term]:
    """Return the glossary's terms by each of their spellings, which may start with a capital.

    >>> load_terms()["Glitches"].name, load_terms()["no signal"].is_verdict
    ('glitch, glitches', True)
    """
    text, terms = files(__package__).joinpath("glossary.md").read_text("utf-8"), {}
    for section in text.split("\n## "):
        for name, meaning in re.findall(r"^\| (.+) \| (.+) \|$", section, re.MULTILINE)[1:]:
            term = Term(name.replace("\\", ""), meaning, section.startswith("Verdicts"))
            for spelling in term.name.split(", "):
                terms[spelling] = terms[spelling[0].upper() + spelling[1:]] = term
    return terms


@lru_cache(maxsize=4096)
def find_mentions(text: str) -> tuple[re.Match[str], ...]:
    """Return a match for each term in `text`, with its spelling as the group ``term``.

    Verdicts are common words, so they match only between quotation marks, or as the whole text.

    >>> [match["term"] for match in find_mentions('GREP→GR, identified on splits as "no signal"')]
    ['GREP→GR', 'split', 'no signal']
    """
    return tuple(_compile_term_pattern().finditer(text))


@cache
def _compile_term_pattern() -> re.Pattern[str]:
    spellings = [
        (_QUOTED_PATTERN if term.is_verdict else "{}").format(re.escape(spelling))
        for spelling, term in sorted(load_terms().items(), key=lambda item: -len(item[0]))
    ]
    return re.compile(rf"(?<![\w.])(?P<term>{'|'.join(spellings)})s?(?!\w|\.\w)")
