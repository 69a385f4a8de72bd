import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.conftest import require


@pytest.fixture
def top():
    """A folder that other users can reach, as pytest's own is not."""
    require("it takes root to make other users' files" if os.geteuid() else None)
    folder = Path(tempfile.mkdtemp(prefix="triage-rights-", dir="/var/tmp"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)
