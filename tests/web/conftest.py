import pytest

from tests.service.hosting import Hosted


@pytest.fixture
def service(tmp_path):
    with Hosted(tmp_path) as hosted:
        yield hosted
