"""The JSON file of tuned hyperparameters."""

import json
from typing import Any

from kedro_datasets.json import JSONDataset

from ccsn_eos_kedro.io.typed_json import decode_typed, encode_typed


class HyperparametersDataset(JSONDataset):
    """JSON that preserves non-string keys and infinities, as in ``class_weight: {0: 5, 1: 1}``."""

    def load(self) -> Any:
        """Read the file and restore the tagged values."""
        return json.loads(json.dumps(super().load()), object_hook=decode_typed)

    def save(self, data: Any) -> None:
        """Write `data`, with a tag on each value that JSON cannot represent."""
        super().save(encode_typed(data))
