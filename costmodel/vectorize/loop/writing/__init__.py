"""Write a plan as a function of IR."""
