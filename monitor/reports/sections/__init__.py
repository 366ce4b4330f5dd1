"""The parts of `ModelPage`, by the sections of templates/model/ that read them."""
