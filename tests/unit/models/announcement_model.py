"""A post's message in one room, as the contract describes it. It knows nothing of its siblings.

Time passes in ticks. One tick outlasts a lease and any backoff.
"""

from dataclasses import dataclass, field

MAX_TRIES = 3


@dataclass(eq=False)
class Announcement:
    destination: str
    id: str = ""
    state: str = "NOT_APPLICABLE"
    attempts: int = 0
    tries: int = 0
    # Ticks: of the next and the latest attempt, and of the first that may have landed.
    due: int | None = None
    started: int = 0
    doubt: int | None = None
    risk_accepted: bool = False
    withdrawn: bool = False
    receipts: set = field(default_factory=set)
    # Revisions: the one that an attempt carries, and those that reached the room.
    carried: object = None
    landed: list = field(default_factory=list)
    updates: list = field(default_factory=list)

    def move(self, state, due=None):
        self.state, self.due, self.risk_accepted = state, due, False

    def queue(self, *, risk_accepted=False):
        self.move("QUEUED", due=0)
        self.tries, self.risk_accepted = 0, risk_accepted

    def follow(self, *, visible, lost_a_file):
        """Only a visible post is announced, and a message that is out is taken back."""
        if self.state in ("SENDING", "SENT") or self.doubt is not None:
            if lost_a_file or not visible:
                self.withdrawn = True
                self.move("UNKNOWN" if self.state == "QUEUED" else self.state)
        elif visible and self.state in ("NOT_APPLICABLE", "CANCELLED"):
            self.queue()
        elif not visible and self.state in ("QUEUED", "FAILED"):
            self.move("CANCELLED")

    def may_start(self, clock):
        harmless = self.doubt is None or self.risk_accepted or clock.in_window(self.doubt)
        return self.due is not None and self.due <= clock.now and harmless

    def start(self, revision, clock):
        if self.doubt is None:
            self.carried = revision
        self.attempts, self.started = self.attempts + 1, clock.now
        self.move("SENDING")

    def receive(self, message_id):
        self.receipts.add(message_id)
        self.doubt = None
        self.move("SENT")

    def go_without_receipt(self, answer, clock, *, visible):
        self.tries += 1
        due = clock.now + 1 if answer != "never" and self.tries < MAX_TRIES else None
        if answer == "unclear" and self.doubt is None:
            self.doubt = self.started
        if self.doubt is not None:
            resent = clock.in_window(self.doubt) and not self.withdrawn
            self.move("UNKNOWN", due if resent else None)
        else:
            self.withdrawn = False
            self.move(*("FAILED", due) if visible else ("CANCELLED",))


@dataclass
class Clock:
    window_ticks: int
    now: int = 0

    def in_window(self, since):
        return self.now - since < self.window_ticks
