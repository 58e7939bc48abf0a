"""`dreamland evaluate`: how real a renderer's frames look, and how true they stay to the simulator."""
