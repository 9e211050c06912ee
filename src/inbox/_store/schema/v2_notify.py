"""Schema 2: the tables of the notify."""

SQL = """
"""
