"""A reader for the TableGen language: files in, records out."""
