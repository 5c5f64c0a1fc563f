"""The base class of every read-only dataset."""

from typing import Any, ClassVar, NoReturn

import yaml
from kedro.io import AbstractDataset, DatasetError
from kedro_datasets._typing import HTMLPreview
from markupsafe import Markup
from pydantic import ValidationError

from ccsn_eos_kedro.datasets import previews
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.options import Options, format_validation_errors


class SourceDataset[Loaded](AbstractDataset[NoReturn, Loaded]):
    """Loads with `reader`, whose fields are the options. They are validated on construction."""

    reader: ClassVar[type[Options]]

    def __init__(self, *, metadata: dict[str, Any] | None = None, **options: Any) -> None:
        self.metadata = metadata
        try:
            self._source: Any = self.reader(**options)
        except ValidationError as error:
            raise InputError(
                f"{type(self).__name__}: {'; '.join(format_validation_errors(error, 'option'))}. "
                f"Its options are {', '.join(sorted(self.reader.model_fields))}."
            ) from None

    def load(self) -> Loaded:
        """Read the source."""
        return self._source.read()

    def save(self, data: NoReturn) -> NoReturn:
        """Raise `DatasetError`: a source is never overwritten."""
        raise DatasetError(f"{type(self).__name__} is read-only.")

    def preview(self) -> HTMLPreview:
        """Return the dataset's summary and options for kedro-viz, without reading any file."""
        options = yaml.safe_dump(self._describe(), allow_unicode=True, sort_keys=False)
        summary = (self.__doc__ or "").partition("\n")[0].replace("`", "")
        return previews.preview(summary, Markup("<pre>{}</pre>").format(options))

    def _describe(self) -> dict[str, Any]:
        # Kedro prints this in logs and errors.
        return remove_key(self._dump_options(), "credentials")

    def _init_config(self) -> dict[str, Any]:
        return {"type": f"{type(self).__module__}.{type(self).__name__}", **self._dump_options()}

    def _dump_options(self) -> dict[str, Any]:
        return self._source.model_dump(mode="json", exclude_unset=True)


def remove_key(options: dict[str, Any], name: str) -> dict[str, Any]:
    """Return `options` without the key `name`, at every level of nesting."""
    return {
        key: remove_key(value, name) if isinstance(value, dict) else value
        for key, value in options.items()
        if key != name
    }
