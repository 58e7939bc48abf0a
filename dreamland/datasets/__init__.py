"""`dreamland dataset`: simulator layers beside real ones, in the manner of the paper's D3Sim."""
