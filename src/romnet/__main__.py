import sys

from romnet.cli import main

sys.exit(main())
