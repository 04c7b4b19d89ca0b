"""The commands. Each asks for the arguments that it was not given, so clients need no logic of their own."""
