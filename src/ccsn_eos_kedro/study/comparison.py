"""The published comparison of studies, which a later run of any of them can outdate."""

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.study.lineage import Lineage
from ccsn_eos_kedro.study.manifest import read_manifest
from ccsn_eos_kedro.study.run import Study, acquire_lock
from ccsn_eos_kedro.study.stored import StudyStore

#: The dataset with the result of `StudyStore.read_studies`. The whole comparison depends on it.
COMPARED_STUDIES = "compared_studies"


def archive_outdated_comparison(comparison: Study, store: StudyStore, study: Study) -> None:
    """Archive the files of `comparison`, if it includes `study` and what it read has changed."""
    manifest_path = comparison.results.manifest_path
    if study == comparison or not manifest_path.exists():
        return
    with acquire_lock(comparison.intermediate_directory):
        manifest = read_manifest(manifest_path)
        names = manifest.get_parameters(manifest.files).get("compare", {}).get("studies", [])
        if not any(store.is_located_at(name, study.results.directory) for name in names):
            return
        try:
            version = compute_fingerprint(store.read_studies(names))
        except InputError:  # The run may have archived all of the study's accuracies.
            version = ""
        comparison.results.publish({}, Lineage({COMPARED_STUDIES: version}), {})
