"""Words, sentences and languages, for both recall and facts."""
