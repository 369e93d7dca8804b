"""Running a DAG on made-up inputs, to prove that a phase kept its meaning without an llc."""
