"""`inbox work`: turns any program into a worker."""
