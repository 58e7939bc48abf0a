"""What every package needs: checks of input, errors, and files that are written whole."""
