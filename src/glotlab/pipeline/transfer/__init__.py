"""What the stages of the transfer study read, run and write."""
