"""Machine IR: what a target describes, the functions that selection produces, and their text."""
