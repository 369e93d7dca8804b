"""From IR to a DAG for each block."""
