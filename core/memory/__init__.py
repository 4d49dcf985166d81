"""Claims, sources and experiment results, kept as Markdown cards in a VKF bundle."""
