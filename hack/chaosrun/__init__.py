"""The code of hack/chaos. `run.py` tells the story, and `checker/` judges it."""
