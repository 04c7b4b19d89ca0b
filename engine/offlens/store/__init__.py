"""The project directory, snapshots, and the roofs of this machine."""
