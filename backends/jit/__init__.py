"""What compiles records (`simt.terms`) for the host. A target adds its control flow and its registers."""
