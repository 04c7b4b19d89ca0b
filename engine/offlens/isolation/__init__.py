"""Lets the user's files see one run, however many there are. docs/files.md describes it from outside.

The kernel hands each system call that names a file to a thread of offlens (`seccomp`, `calls`, `supervisor`).

- A survey works on the real files (`watching`), while `backup` saves what it overwrites as a `start`. Before the next
  survey of the same command, `restoring` puts that back.
- Every other run is answered (`answering`) from a `view`: the real files, the start over them, and the run's own
  writes on top.

`runs` puts each kind of run together.
"""
