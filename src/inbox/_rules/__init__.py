"""The rules, named after their commands, in SQL that both databases accept."""
