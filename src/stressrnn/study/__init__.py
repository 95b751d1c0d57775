"""From a study file to a plan of jobs to a run folder, on this machine or on a cluster."""
