import re
from importlib.resources import files

#: The fields that each type of entry needs, besides an author, a title and a year.
REQUIRED_FIELDS = {
    "article": {"journal", "volume", "pages"},
    "inproceedings": {"booktitle", "pages"},
    "misc": {"howpublished"},
}


def test_every_reference_is_complete():
    text = files("ccsn_eos_kedro.reporting").joinpath("references.bib").read_text("ascii")
    for entry in text.strip().split("\n\n"):
        entry_type, key = re.match(r"@(\w+)\{(\w+),", entry).groups()
        fields = dict(re.findall(r"^  (\w+) = \{(.+)\},?$", entry, re.MULTILINE))
        assert fields.keys() >= {"author", "title", "year", *REQUIRED_FIELDS[entry_type]}, key
        assert all(", " in name or name == "others" for name in fields["author"].split(" and ")), (
            key
        )
