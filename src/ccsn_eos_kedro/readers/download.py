"""Download of a published file by its DOI."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

from ccsn_eos_kedro.errors import InputError

logger = logging.getLogger(__name__)

#: The delay before each retry. Zenodo's rate limit is per minute.
_RETRY_DELAYS_S = (5, 20, 60)


def fetch_doi_file(doi: str, path: Path) -> None:
    """Download the record's file that has the name of `path`, unless `path` exists.

    The file is moved to `path` only after its checksum has been verified.
    """
    if path.exists():
        return
    manual_advice = f"download it from https://doi.org/{doi} and save it as {path}."
    logger.info("Fetching %s from doi:%s", path.name, doi)
    for delay_s in (*_RETRY_DELAYS_S, None):
        try:
            names = _download(doi, path)
            break
        except (OSError, ValueError, KeyError) as error:
            cause, is_transient = _classify_error(error)
            if not is_transient or delay_s is None:
                advice = "This may be temporary, so retry later, or" if is_transient else "Instead,"
                raise InputError(
                    f"{path.name} could not be fetched from doi:{doi}: {cause}. "
                    f"{advice} {manual_advice}"
                ) from error
            logger.warning("Retrying in %g s, because %s.", delay_s, cause)
            sleep(delay_s)
    if not path.exists():
        raise InputError(
            f"doi:{doi} has no file {path.name}. Its files: {', '.join(names) or 'none'}."
        )


def _download(doi: str, path: Path) -> list[str]:
    """Download the file if the record has it, and return the names of the record's files."""
    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".download-") as directory:
        record = pooch.create(path=directory, base_url=f"doi:{doi}/")
        record.load_registry_from_doi()
        if path.name in record.registry:
            downloaded_file = Path(record.fetch(path.name, progressbar=True))
            # Pooch creates its file with mode 0600. A new file's mode follows the umask.
            reference_file = downloaded_file.with_name(f"{path.name}.mode")
            reference_file.touch()
            downloaded_file.chmod(reference_file.stat().st_mode)
            downloaded_file.replace(path)
    return list(record.registry)


def _classify_error(error: Exception) -> tuple[str, bool]:
    """Return a description of `error`, and whether a retry could succeed."""
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return f"the server responded with status {status}", status == 429 or status >= 500
    if isinstance(error, requests.Timeout | requests.exceptions.ChunkedEncodingError):
        return "the download was interrupted", True
    if isinstance(error, requests.ConnectionError):
        return "the server cannot be reached", False
    if isinstance(error, KeyError | requests.JSONDecodeError):  # A busy server causes these too.
        return "the server's response is not a list of files", True
    return str(error).rstrip("."), False
