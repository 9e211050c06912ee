"""Schema 2: the tables of the server."""

SQL = """
"""
