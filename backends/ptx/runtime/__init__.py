"""What a driver does: it lays out variables, passes arguments and launches grids."""
