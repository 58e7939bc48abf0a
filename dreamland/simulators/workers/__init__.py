"""Running a simulator in a process of its own."""
