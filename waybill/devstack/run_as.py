"""A script that becomes another user and then another program: `run_as.py UID GID PROGRAM...`.

`subprocess` can change user too, but only by a real fork, which is unsafe in a process that has
used gRPC.
"""

import os
import sys


def main() -> None:
    uid, gid, *command = sys.argv[1:]
    os.setgroups([])
    os.setgid(int(gid))
    os.setuid(int(uid))
    try:
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"user {uid} cannot run {command[0]}: {error.strerror}")


if __name__ == "__main__":
    main()
