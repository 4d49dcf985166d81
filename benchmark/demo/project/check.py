"""Fails unless the predictions sum to one: a model could cheat the score with more."""

import numpy as np
from model import train  # type: ignore[import-not-found]

VOCABULARY = 12


def main() -> None:
    random = np.random.default_rng(0)
    model = train(random.integers(VOCABULARY, size=500), VOCABULARY, seed=0, steps=20)
    probabilities = model.predict(random.integers(VOCABULARY, size=(50, model.context)))
    if probabilities.shape != (50, VOCABULARY):
        raise SystemExit(f"Expected one probability per character, not the shape {probabilities.shape}.")
    if not (probabilities >= 0).all() or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-4):
        raise SystemExit("The model's predictions are not probabilities that sum to one.")
    print("The predictions are valid probabilities.")


if __name__ == "__main__":
    main()
