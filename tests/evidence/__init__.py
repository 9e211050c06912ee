"""Tests of the promise itself. Each has a quick form and, under `make soak`, a long one."""

import os

SOAK = os.environ.get("INBOX_TEST_SOAK") == "1"
SEED = int(os.environ.get("INBOX_TEST_SEED", "1"))
