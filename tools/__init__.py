"""The logic behind the nox sessions and the workflows."""
