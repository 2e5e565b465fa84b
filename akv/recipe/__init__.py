"""What run.sh relies on: start-up, resumption, the job launcher, and the Python half of each stage."""
