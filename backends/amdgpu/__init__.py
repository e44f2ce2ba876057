"""The AMDGPU target."""
