"""Profile, plans and a device in; a Projection out. Pure: nothing here reads, writes or runs anything."""
