import pytest
from projects import Project


@pytest.fixture(scope="session")
def default_run(tmp_path_factory):
    """A project after a default ``kedro run`` with tiny models. `output` is its terminal output."""
    project = Project(tmp_path_factory.mktemp("run") / "project")
    project.output = project.run()
    return project
