"""Where accy keeps what it can make again."""

import os
from pathlib import Path


def chosen_folder() -> str | None:
    return os.environ.get("ACCY_CACHE_DIR")


def cache_folder() -> Path:
    if chosen := chosen_folder():
        return Path(chosen)
    import platformdirs  # Here, so that `import accy` needs NumPy alone.

    return platformdirs.user_cache_path("accy")
