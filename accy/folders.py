"""Where accy keeps what it can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    import platformdirs  # Here, so that `import accy` needs NumPy alone.

    return Path(os.environ.get("ACCY_CACHE_DIR") or platformdirs.user_cache_dir("accy"))
