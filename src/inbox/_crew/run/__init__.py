"""`inbox run`: one plan, from its file to merged and tested code."""
