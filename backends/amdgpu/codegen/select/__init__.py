"""Instruction selection: generic operations become machine instructions on virtual registers."""
