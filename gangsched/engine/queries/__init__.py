"""The questions that other layers may ask the engine. A query changes nothing, and returns values from `model`."""
