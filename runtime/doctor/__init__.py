"""`afterwit doctor`: looks at each thing that Afterwit depends on, and changes none."""
