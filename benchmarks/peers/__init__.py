"""The systems that the speed benchmark runs beside Afterwit. None is a dependency of ours."""
