"""What a driver and a runtime do around the machine: they load a program, pass its arguments and launch it."""
