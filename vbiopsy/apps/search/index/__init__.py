"""Similar-tile search: a growing cosine index, its queries and its evaluation."""
