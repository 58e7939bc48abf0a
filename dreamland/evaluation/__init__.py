"""`dreamland evaluate`: what a renderer's frames teach, how real they look, and how true they stay to the scene."""
