"""Other tools' backlogs, read as plans. Each format's module turns a file's text into a `Backlog`."""
