"""Speed and accuracy, each beside its baseline."""
