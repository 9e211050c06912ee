"""Tests that drive the real coding-agent CLIs. They need npm, so `make test` leaves them out."""
