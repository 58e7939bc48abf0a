"""What long jobs share: checked input, pools of workers, atomic outputs, intervals and reports."""
