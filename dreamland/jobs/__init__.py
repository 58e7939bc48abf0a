"""What long jobs share: pools of workers, intervals and reports."""
