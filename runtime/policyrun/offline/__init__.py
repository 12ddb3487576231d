"""Work on tables: reading and writing them, training, measuring."""
