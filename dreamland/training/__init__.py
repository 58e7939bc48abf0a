"""The renderers' trainers, and the training loop that the tuning of VLMs shares."""
