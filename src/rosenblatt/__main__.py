"""``python -m rosenblatt`` is the ``rosenblatt`` command."""

from rosenblatt.cli import main

raise SystemExit(main())
