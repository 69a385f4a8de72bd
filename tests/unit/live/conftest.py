import sys
from pathlib import Path

from tests.unit.processes.conftest import job_id, start  # noqa: F401

STAND_IN = (sys.executable, "-S", str(Path(__file__).with_name("stand_in.py")))
PY_SPY = Path(sys.executable).with_name("py-spy")
