"""Search spaces, objectives and the sweep loop."""
