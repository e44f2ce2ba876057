"""One module for each form of the gate's report. Each has `render(comparison) -> str`."""
