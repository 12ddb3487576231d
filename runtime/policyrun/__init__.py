"""Everything that uses compiled policies: files of data, training, measuring and the command line."""
