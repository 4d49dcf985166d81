"""Generated worlds in which provenloop and its opponents spend the same night."""
