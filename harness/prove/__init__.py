"""`--prove`: asks a solver whether the code refines the IR for every input, and replays any input that it finds."""
