import os

from hypothesis import HealthCheck, settings

from tests.support.data import SHARED

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

if (SHARED / "models").is_dir():
    os.environ.setdefault("RINGTRUE_MODEL_DIR", str(SHARED / "models"))
