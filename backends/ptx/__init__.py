"""PTX, and GPGPU-Sim's PTXPlus, run from their text.

syntax/     text to a `Module`
semantics/  what each pure instruction computes, chosen by its suffixes
binding/    a function's instructions to steps over register slots, in basic blocks
machine/    threads, their memory, and the scheduler that keeps them together
plus/       what PTXPlus does differently
"""
