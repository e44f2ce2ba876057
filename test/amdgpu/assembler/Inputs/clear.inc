.macro clear first, count=1
  register = \first
  .rept \count
    v_mov_b32 v[register], FILL
    register = register + 1
  .endr
.endm
