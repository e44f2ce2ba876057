v_mov_b32 v0, 0xabcd3c00
v_mov_b32 v1, v0
v_mov_b32 v2, v0
v_mac_f16 v0, v1, v1
v_madak_f16 v1, v1, v1, 2.0
v_madmk_f16 v2, v2, 0x4200, v2
s_endpgm
