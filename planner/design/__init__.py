"""Bayesian experimental design: choosing the block of trials that has the minimum expected loss.

The expected loss of a block x is a sum over its possible response patterns y:

    L(x) = sum_y P(y | x) loss(posterior after y)

See "Choosing a block" in docs/method.md. The modules, from the top down:

    next_session         a panel's fit to its next posteriors and blocks; the stopping rule
    rack                 the concentrations of a shared rack's sets
    live_trial           the next trial of a live session, with its carry-over
    cohort               selects the search for a psychometric problem, and rates blocks
    block_search         blocks from a list of candidates, within a limit on distinct solutions
    ladder_search        the local search for one block
    continuous_search    gradient descent, where any concentration may be served
    trial_search         the fast path for a single trial
    scoring              L for every candidate last trial, with one matrix product
    candidates           cached tables of response probabilities
    response_patterns    P(y | x, cell), and L of a given block
    objective_reduction  smaller objectives for the searches
    objective            a posterior and a goal as weights over cells
    losses               the loss function of each goal
    d_optimal            the classical alternative, from Fisher information

A *cell* is one combination of the parameters that a response depends on (see `planner.inference.posterior`).
Nothing here touches a file or the terminal. Module-level caches can be used from several threads.
"""
