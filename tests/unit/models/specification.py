"""What the two models have in common. Like them, it imports nothing of the services."""

from typing import NamedTuple


class Person(NamedTuple):
    name: str
    roles: frozenset

    def has(self, roles):
        return not self.roles.isdisjoint(roles.split())

    def __repr__(self):
        return self.name


def people(**roles):
    return [Person(name, frozenset(held.split())) for name, held in roles.items()]


class Refused(Exception):
    def __init__(self, reason, **metadata):
        super().__init__(reason, metadata)
        self.reason = reason
        self.metadata = {name: str(value) for name, value in metadata.items()}


def require(holds, reason, **metadata):
    if not holds:
        raise Refused(reason, **metadata)


class Model:
    """A subclass has a method for each RPC, which returns the resource, and a table of ROLES."""

    def __init__(self):
        self._operations, self._erased = {}, set()

    def forget_operations_of(self, who):
        self._erased |= {operation for operation in self._operations if operation[0] == who}

    def resource_of(self, who, operation_id):
        return self._operations[who, operation_id][1]

    def call(self, who, rpc, fields, created_id):
        """The resource and whether the call is a replay. Only ids are the service's to choose."""
        require(who.has(self.ROLES[rpc]), "PERMISSION_DENIED")
        fields = dict(fields)
        operation = (who, fields.pop("operation_id", ""))
        require(operation not in self._erased, "ACTOR_ERASED")
        if operation in self._operations:
            meaning, resource = self._operations[operation]
            require(meaning == (rpc, fields), "OPERATION_ID_REUSED")
            return resource, True
        self.created_id = created_id
        resource = getattr(self, rpc)(who, **fields)
        if operation[1]:
            self._operations[operation] = (rpc, fields), resource
        return resource, False
