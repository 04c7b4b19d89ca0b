"""The build of a port: a `Recipe` says what is compiled and linked, and a module per kind of build writes that down."""
