"""The simulation report: the errors of planner and of rival methods on simulated panels."""
