"""The local stack's console, where anyone may pick a name and roles. Nothing else can serve it."""
