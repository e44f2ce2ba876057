"""The AMDGPU interpreter: one machine, whose generations differ by named features."""
