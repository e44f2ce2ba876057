"""What a test means: suites, patterns, verification, authoring and gating."""
