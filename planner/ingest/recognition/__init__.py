"""Recognizers of headers, answers and metadata in text, which several stages share. They import no stage."""
