"""The work of one learning cycle: harvest labels, file findings, publish lessons."""
