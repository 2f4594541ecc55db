"""The rules of a fair comparison: what a method may train on, and what it is asked."""
