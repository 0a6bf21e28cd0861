"""Where accy keeps what it can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("ACCY_CACHE_DIR"):
        return Path(chosen)
    import platformdirs  # Here, so that `import accy` needs NumPy alone.

    return platformdirs.user_cache_path("accy")
