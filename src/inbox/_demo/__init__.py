"""`inbox demo`: a leader and two workers, as real processes, analyse a folder."""
