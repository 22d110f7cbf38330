"""A population's study as one self-contained page: sentences, figures and tables."""
