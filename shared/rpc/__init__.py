"""What every call passes through: the server, identity, roles and a request's fields."""
