import sys

from offlens.cli.main import main

sys.exit(main())
