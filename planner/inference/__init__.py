"""Statistical inference, from responses to thresholds. Nothing here touches a file or the terminal.

docs/method.md defines the model, and `hyperparameters` holds its tuned constants.
"""
