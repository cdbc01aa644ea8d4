"""Simulated studies, for comparing methods and choosing a sample size. Nothing here reads a stored study.

    panels                              populations, and panellists who respond to any concentration
    study_setup, methods, experiment    a study of one odorant, the methods of running it, and their scores
    live_sessions                       sessions with a kit or a rack, and the standard staircase
    paired_studies                      the same panellists tested on two odorant entries
    sample_size, sample_size_pool       the number of panellists that a study needs
    model_policies, model_experiment    parameter recovery under a model file

Methods are compared with common random numbers: a seed fixes the panellists and the random draw of every trial,
whatever is served. Changing the order of any random draws changes the published results.
"""
