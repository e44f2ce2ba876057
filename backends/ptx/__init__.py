"""PTX, and GPGPU-Sim's PTXPlus, run from their text.

syntax/        text to a `Module`
semantics/     what each instruction computes, chosen by its suffixes
binding/       a function's instructions to steps over register slots, in basic blocks
machine/       threads, their memory, and the scheduler that keeps them together
runtime/       variables, arguments and launches
plus/          what PTXPlus does differently
verification/  the NVPTX target of `verify`
"""
