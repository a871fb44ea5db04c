"""The `cmdp` command."""

import signal
import sys

from . import _native


def main() -> None:
    """Run the command line, which Ctrl-C ends at once as it does the Rust binary."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["cmdp", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
