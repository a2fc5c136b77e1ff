"""Ranking: from stored keywords and vectors to scored matches."""
