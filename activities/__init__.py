"""The steps that workflows run. Each is safe to run twice."""
