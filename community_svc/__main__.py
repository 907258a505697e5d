from community_svc import wiring
from community_svc.settings import Settings
from shared.commands import main

main("community_svc", Settings, serve=wiring.serve, work=wiring.work, migrate=wiring.migrate)
