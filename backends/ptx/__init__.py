"""The PTX and PTXPlus target."""
