"""What PTXPlus, GPGPU-Sim's spelling of sm_1x machine code, does differently."""
