"""Tables, figures and the page, from what a run folder has stored and nothing else."""
