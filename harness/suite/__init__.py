"""The lit format: what the names in RUN lines mean, and how they run."""
