from inbox._store import Store


def open_postgres(target: str) -> Store:
    raise NotImplementedError
