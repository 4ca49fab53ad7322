import os
import sys

# `python -m` looks in the current folder first, where a user's file such as em.py would shadow one of ROS's.
if sys.argv[:1] == ["-m"] and not sys.flags.safe_path and sys.path[0] != os.path.dirname(__path__[0]):  # noqa: PTH120
    del sys.path[0]
