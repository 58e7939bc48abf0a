"""What the workers' scripts share. Nothing here imports `dreamland`, since it may run in another interpreter."""
