"""Schema 2: the tables of the runner."""

SQL = """
"""
