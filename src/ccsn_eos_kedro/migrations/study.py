"""The conversion of ``study.json`` and ``lineage.json`` from earlier format versions.

Version 1 had no such file. Versions 2 and 3 have no ``format_version`` key.
"""

from typing import Any

_CODE = "the code"


def migrate_manifest(content: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a manifest of any earlier version, in version 4.

    Version 2 recorded no hash of the code, so its results count as those of other code.

    >>> migrate_manifest({"facts": {"table": "9c"}, "needs": {"table": []}, "files": {}})["needs"]
    {'table': ['the code']}
    """
    if "format_version" in content:
        return content
    return content | {
        "format_version": 4,
        "facts": {_CODE: ""} | content["facts"],
        "needs": {name: sorted({_CODE, *inputs}) for name, inputs in content["needs"].items()},
    }
