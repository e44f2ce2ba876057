"""What the interpreters share: memory, lane masks, float arithmetic and faults."""
