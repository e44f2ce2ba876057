"""`fuzz`: makes programs or varies given ones, verifies what a compiler makes of them, and reduces each new fault."""
