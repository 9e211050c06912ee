"""What a runner's jobs share."""

from __future__ import annotations

import threading

from inbox._api.session import Session
from inbox._crew.check import Checker
from inbox._crew.service import Service
from inbox._crew.settings import Settings
from inbox._crew.site import Site
from inbox._crew.work.program import Program


class Base:
    def __init__(self, service: Service, session: Session, settings: Settings, site: Site | None) -> None:
        """Raises `InvalidInput` if no thread could be worked on."""
        self.service, self.session, self.settings = service, session, settings
        self.tell, self.patiently = service.tell, service.patiently
        self.checker = Checker(service, session)
        self.program = Program(settings)
        self._lock = threading.Lock()
        # A runner that only serves the mailbox never has one.
        self.open_site = site
        if settings.worktree:
            self.site()

    def site(self) -> Site:
        with self._lock:
            self.open_site = self.open_site or Site(self.settings, self.session.db, self.tell)
            return self.open_site
