"""`simworld --help` against importing torch."""

import subprocess
import sys
import timeit
from pathlib import Path


def seconds(*command):
    return min(
        timeit.repeat(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), number=1, repeat=5)
    )


ours, torch = (
    seconds(Path(sys.executable).with_name("simworld"), "--help"),
    seconds(sys.executable, "-c", "import torch"),
)
print(f"simworld --help takes {ours / torch:.3f} of the time of importing torch")
