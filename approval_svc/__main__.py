from approval_svc import wiring
from approval_svc.settings import Settings
from shared.process.commands import main

if __name__ == "__main__":
    main("approval_svc", Settings, serve=wiring.serve, work=wiring.work, migrate=wiring.migrate)
