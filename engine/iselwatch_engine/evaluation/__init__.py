"""Running a DAG on made-up inputs, to prove that a phase kept its meaning where no llc can finish the code."""
