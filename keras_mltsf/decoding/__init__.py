"""From log-probabilities to glosses, and from glosses to scores. Nothing here needs Keras."""
