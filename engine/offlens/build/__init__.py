"""How the program was built, and the instrumented twin that is built from the same sources."""
