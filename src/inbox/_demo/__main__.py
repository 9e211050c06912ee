"""One member of the demo's team: python -m inbox._demo DB NAME FOLDER PAUSE WHO_ANSWERS"""

import sys

from inbox._api.inbox import Inbox
from inbox._demo.leader import LEADER, lead
from inbox._demo.worker import Worker

if __name__ == "__main__":
    db, name, folder, pause, who_answers = sys.argv[1:]
    with Inbox(db, name) as inbox:
        if name == LEADER:
            lead(inbox, float(pause), answers=who_answers == LEADER)
        else:
            Worker(inbox, folder, float(pause)).work()
