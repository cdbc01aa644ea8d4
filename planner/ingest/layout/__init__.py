"""Stage 2: divides each worksheet into sections, each with a header, rows of answers and remarks."""
