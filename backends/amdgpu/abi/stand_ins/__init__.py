"""Under `verify`, these take the place of instructions that need hardware which we do not model.

Each hands its operands to a stand-in, in the form that `evaluator/semantics/amdgcn` gives the IR's.
"""
