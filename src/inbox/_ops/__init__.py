"""The rules, each written once, in SQL that both databases accept.

An operation takes a `Context`, checks its input, and does its work in one transaction.
"""
