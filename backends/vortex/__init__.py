"""The Vortex RISC-V GPGPU target."""
