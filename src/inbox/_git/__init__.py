"""What inbox knows of git: reading a checkout's files, and running the program."""
