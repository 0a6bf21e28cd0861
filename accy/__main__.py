import sys

from accy.cli import main

sys.exit(main())
