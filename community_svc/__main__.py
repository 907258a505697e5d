from community_svc import wiring
from community_svc.after_restore import after_restore
from community_svc.settings import Settings
from shared.process.commands import Task, main

_AFTER_RESTORE = Task("after-restore", "mark waiting announcements as UNKNOWN", after_restore)

main(
    "community_svc",
    Settings,
    serve=wiring.serve,
    work=wiring.work,
    migrate=wiring.migrate,
    tasks=[_AFTER_RESTORE],
)
