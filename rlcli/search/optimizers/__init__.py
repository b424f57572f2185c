"""Ask-and-tell minimisers over the unit cube."""
