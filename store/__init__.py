"""Tables, queries and migrations. All SQL is here."""
