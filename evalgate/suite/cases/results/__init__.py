"""Files of results that another runner has scored."""
