"""All that outsiders may ask of the engine. A query changes nothing, and answers with values from `model`."""
