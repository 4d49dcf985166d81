# Query patterns, each with the weight of its results. PROTOCOL.md explains the slots.
"{keywords}": 1.0
"{core}": 0.5
"{core} {memory}": 0.4
"{core} survey": 0.3
"{keywords} {feedback}": 0.5
