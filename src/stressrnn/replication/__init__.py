"""Our results beside those of Diaz, Beyer and Hesse (arXiv:2606.27529).

`reported.csv` holds the paper's numbers, transcribed by a language model. They are shown for
comparison, and enter no computation.
"""
